"""Tiling data: struct layouts, and the headers through which kernels read them."""
