"""The pages for editors: whole articles, and trends."""
