"""Tiling structs from a compiled library."""
