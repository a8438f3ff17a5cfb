"""Post concerns and a digest of flags to a webhook."""
