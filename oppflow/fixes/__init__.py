"""Repairs for findings, as edits. Importing a module of fixes registers them."""
