"""The idea in a few seconds, with no set-up."""
