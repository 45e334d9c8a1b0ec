"""Property files and flags, merged and checked before any work starts."""
