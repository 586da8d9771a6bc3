"""Reading the world."""
