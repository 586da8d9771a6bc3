"""Work keys: what is already done, and who is doing it."""
