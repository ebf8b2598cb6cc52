"""Training and ranking, for any model that has a scorer."""
