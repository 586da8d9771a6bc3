"""Checks before acting."""
