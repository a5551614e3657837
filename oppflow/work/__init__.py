"""Doing no work twice: the cache, the state of files, and worker processes."""
