"""Flags patronizing and condescending language in news. docs/python.md describes the API."""
