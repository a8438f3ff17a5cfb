"""Turn a file into rows or articles. There is one module for each file format."""
