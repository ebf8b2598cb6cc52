"""A trained run: saving, loading, and getting answers from it."""
