"""List and filter stored flags and paragraphs."""
