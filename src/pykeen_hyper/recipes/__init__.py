"""Presets, and the pipeline that resolves and runs them."""
