"""Decide which requests the desk accepts: by host and origin, by sign-in, and by role."""
