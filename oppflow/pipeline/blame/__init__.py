"""Naming the commit that caused each new finding, and each lost op, SoC or dtype."""
