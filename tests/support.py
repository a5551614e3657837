"""Helpers that several test folders share."""

import os
from pathlib import Path

from oppflow.core.tree import Tree

REPOSITORY = Path(__file__).parent.parent


def write_files(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def read_files(root):
    """{relative path: bytes} of everything under `root`."""
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def tree_of(root):
    """Every file under `root`, with none of discovery's filters."""
    paths = [
        os.path.relpath(os.path.join(folder, name), root)
        for folder, _, names in os.walk(root)
        for name in names
    ]
    return Tree(root, sorted(paths))
