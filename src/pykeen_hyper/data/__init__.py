"""Statements: their storage, the files they come from, and the benchmark data sets."""
