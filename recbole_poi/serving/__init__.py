"""A saved model at work: recommendations by the data's own ids, from Python, the shell and HTTP."""

REFRESH_SECONDS = 60.0  # within which a store's changes reach the crowd
