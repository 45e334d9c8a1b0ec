"""Models of a user, or of a history as a set."""
