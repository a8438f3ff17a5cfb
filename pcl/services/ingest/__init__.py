"""Store news from files, folders, URLs and standard input."""
