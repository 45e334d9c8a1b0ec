"""The results record: reading, joining and testing it. Nothing here needs the data or torch."""
