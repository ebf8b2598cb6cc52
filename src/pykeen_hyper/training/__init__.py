"""The `hyper` training loop."""
