"""Adapters that put a verifier into other people's frameworks. Each is imported on demand."""
