"""Schedules, limits and work pools for the flows: served on this machine, or registered for workers."""
