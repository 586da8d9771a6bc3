"""Keeping evidence."""
