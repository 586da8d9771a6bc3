"""Judging transcripts in bulk, and guarding a coding agent from its stop hook."""
