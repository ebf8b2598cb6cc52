"""Tensor operations. Each has a torch definition that runs anywhere, and takes a kernel as a shortcut on a CPU."""
