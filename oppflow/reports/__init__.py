"""The run record, the tables derived from it, and their renderings."""
