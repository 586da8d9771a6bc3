"""Beliefs, the proofs made of them, and the checks of an answer's reasoning."""
