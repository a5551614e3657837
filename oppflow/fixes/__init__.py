"""Repairs for findings, as edits. Every module here is imported, which registers its fixers."""
