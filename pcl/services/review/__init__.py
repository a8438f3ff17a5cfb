"""The review desk's work: accounts, the queue, decisions, the audit and draft checks."""
