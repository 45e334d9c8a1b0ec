"""Raw files -> check-in table -> atomic files. Nothing here imports torch or RecBole."""
