"""What the graph says for an answer: paths that support it, and plain counts."""
