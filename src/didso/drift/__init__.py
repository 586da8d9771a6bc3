"""Notices when a tool stops behaving as it did."""
