"""Networks, the training loop, ensembles and model folders. Nothing here knows of flows or databases."""
