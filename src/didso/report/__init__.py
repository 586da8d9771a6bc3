"""Pages for people: self-contained HTML, with all text escaped."""
