"""Whole jobs, from settings to results."""
