"""didso.toml and its lint."""
