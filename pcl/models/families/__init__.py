"""The model families. Each turns a sequence of vectors into one vector."""
