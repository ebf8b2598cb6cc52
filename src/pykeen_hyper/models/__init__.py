"""The papers' models, and the interface through which any model gives scores."""
