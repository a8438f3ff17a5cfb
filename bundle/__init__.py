"""Builds the bundled model. docs/model-card.md gives the commands."""
