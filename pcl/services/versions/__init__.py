"""Manage model versions: the registry, promotion, thresholds, pruning and export."""
