"""Builds the proof that an agent did not write, from what its run read."""
