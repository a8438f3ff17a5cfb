"""Queries for erasure and retention: delete articles, and record what was deleted."""
