"""Tiling structs and their registrations, from host sources."""
