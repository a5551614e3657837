"""Putting a vendor's files in place, all or nothing."""
