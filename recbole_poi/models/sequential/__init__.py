"""Models of a history in its order."""
