"""Score texts, stored paragraphs and the holdout with a model version."""
