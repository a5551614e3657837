"""Vendors: where they are, what their files are, and how the runtime finds them."""
