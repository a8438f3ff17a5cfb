"""Queries for the review desk: accounts, the queue, decisions, the audit and the overview."""
