# The published parts, which their authors have filtered.
split: given
