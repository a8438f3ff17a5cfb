"""Write rows to files."""
