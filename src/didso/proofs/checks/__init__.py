"""The checks of a proof, one to a file."""
