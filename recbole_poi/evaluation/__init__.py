"""Queries -> lists -> metrics."""
