"""The ways to write a contract: Python, clauses and ready conditions."""
