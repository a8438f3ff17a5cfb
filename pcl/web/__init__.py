"""The review desk: pages for moderators, and a JSON API."""
