"""Counts of news and flags that avoid reading every stored paragraph."""
