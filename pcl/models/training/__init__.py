"""Train one network: sampling, loss, learning-rate schedule and checkpoints."""
