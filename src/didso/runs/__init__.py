"""A whole run: its requirements, its verdict, and the record that it can be judged again from."""
