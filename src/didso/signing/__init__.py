"""Keys, and what is signed with them: attestations and checkpoints."""
