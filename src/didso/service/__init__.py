"""The verifier as a process of its own, its clients, and those who accept its word."""
