"""Includes, macros and conditions: from a file to its tokens."""
