"""The plain values and errors that pass between the layers."""
