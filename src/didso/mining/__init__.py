"""Drafts contracts from watched calls."""
