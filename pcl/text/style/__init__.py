"""The house style: wording to avoid, and the communities that a newsroom follows."""
