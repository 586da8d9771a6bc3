"""Small languages: expressions, shell commands and narration."""
