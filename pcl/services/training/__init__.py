"""Train a model version, and decide whether it replaces the champion (the version in use)."""
