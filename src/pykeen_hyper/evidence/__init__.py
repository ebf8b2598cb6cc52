"""What the graph says for an answer: the paths and counts that support it, weighed together with a model's score."""
