"""A saved model at work: recommendations by the data's own ids, from Python, the shell and HTTP."""
