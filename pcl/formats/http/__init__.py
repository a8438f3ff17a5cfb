"""Download URLs, and keep their passwords and tokens out of everything stored or shown."""
