"""Results -> tables, plots and the HTML page."""
