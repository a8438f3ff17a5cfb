"""Read files and URLs into records and rejected rows, and write rows to files."""
