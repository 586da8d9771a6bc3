"""Readers that turn the files agents leave behind into the events of a run."""
