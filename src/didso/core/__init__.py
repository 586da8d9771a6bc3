"""The model and judging: standard library only, no I/O and no clock."""
