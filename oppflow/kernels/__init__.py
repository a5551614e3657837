"""Compiled kernels: their JSON files, simplified keys and indexes."""
