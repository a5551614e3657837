"""Repairs of binary configs and key inis. Importing this package registers them."""

from oppflow.fixes.configs import attributes, entries, files, key_inis, names, tensors

__all__ = ["attributes", "entries", "files", "key_inis", "names", "tensors"]
