"""Ranking, its protocols, and triple classification."""
