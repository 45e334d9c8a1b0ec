"""Trainers, and the state of a fitted model."""
