"""Write, verify, load and export the folder of a model version."""
