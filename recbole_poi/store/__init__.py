"""Check-ins, places and friendships in SQLite or PostgreSQL. docs/live.md is the manual."""
