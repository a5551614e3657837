"""Quick looks at C++ files, as bytes. Most files never need to be decoded."""

import re
from collections.abc import Iterable
from itertools import islice

from oppflow.core.tree import Tree
from oppflow.cpp.preprocess.includes import included_name, resolve

_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_IN_SIBLING = re.compile(r"(?:\.\./)++([^/]++)/(.+)")
_INCLUDE = re.compile(rb"#[ \t]*+(include[^\r\n]*)")

MAX_INCLUDERS = 16


def is_source_file(path: str) -> bool:
    return path.lower().endswith(_SOURCE_SUFFIXES)


def searchable(tree: Tree, path: str) -> bytes:
    """The file in an encoding that spells ASCII as ASCII."""
    data = tree.read(path)
    return tree.text(path).encode() if 0 in data[:4] else data


def find_include(tree: Tree, includer: str, name: str) -> str | None:
    """Kernels are compiled from a copy of the tree in which `a/op_kernel/b.h` is `a/b.h`."""
    found = resolve(tree, includer, name)
    if found is None and (sibling := _IN_SIBLING.fullmatch(name)):
        return resolve(tree, includer, f"{sibling[1]}/op_kernel/{sibling[2]}")
    return found


def included_by(tree: Tree, path: str) -> list[str]:
    """The project's files that this one names, whatever conditions or comments surround them."""
    directives = _INCLUDE.findall(searchable(tree, path))
    names = filter(None, (included_name(text.decode(errors="replace")) for text in directives))
    return [found for name in names if (found := find_include(tree, path, name))]


def include_graph(tree: Tree, path: str) -> dict[str, list[str]]:
    """`included_by` for a file and all that it reaches."""
    graph: dict[str, list[str]] = {}
    waiting = [path]
    while waiting:
        if (path := waiting.pop()) not in graph:
            graph[path] = included_by(tree, path)
            waiting += graph[path]
    return graph


def includers(tree: Tree, header: str, candidates: Iterable[str]) -> list[str]:
    """The first few host sources that reach a header."""
    sources = (p for p in candidates if is_source_file(p) and "op_kernel/" not in p and p != header)
    return list(islice((p for p in sources if header in include_graph(tree, p)), MAX_INCLUDERS))
