"""Measure finished models: metrics, significance tests, fairness, the promotion checks and reports."""
