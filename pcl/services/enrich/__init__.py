"""Tag texts with entities, dependencies, coreference and sentiment."""
