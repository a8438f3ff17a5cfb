"""From a file to records and rejected rows. One module a format."""
