"""Atomic files -> timelines, split, queries and training batches."""
