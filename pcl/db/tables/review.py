"""The review desk's tables."""
