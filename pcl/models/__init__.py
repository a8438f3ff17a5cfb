"""Networks, their training, ensembles and model folders. This package imports no flow or database code."""
