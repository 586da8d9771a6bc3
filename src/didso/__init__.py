"""Checks what AI agents claim against what really happened."""
