"""One module per model; shared layers beside them."""
