"""The named datasets: downloads, and the simulated city."""
