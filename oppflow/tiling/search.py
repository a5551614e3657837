"""Quick looks at C++ files, as bytes. Most files never need to be decoded."""

import re

from oppflow.core.tree import Tree
from oppflow.cpp.includes import included_name, resolve

_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_INCLUDE = re.compile(rb"#[ \t]*+(include[^\r\n]*)")


def is_source_file(path: str) -> bool:
    return path.lower().endswith(_SOURCE_SUFFIXES)


def searchable(tree: Tree, path: str) -> bytes:
    """The file in an encoding that spells ASCII as ASCII."""
    data = tree.read(path)
    return tree.text(path).encode() if 0 in data[:4] else data


def included_by(tree: Tree, path: str) -> list[str]:
    """The project's files that this one names, whatever conditions or comments surround them."""
    directives = _INCLUDE.findall(searchable(tree, path))
    names = filter(None, (included_name(text.decode(errors="replace")) for text in directives))
    return [found for name in names if (found := resolve(tree, path, name))]


def include_graph(tree: Tree, path: str) -> dict[str, list[str]]:
    """`included_by` for a file and all that it reaches."""
    graph: dict[str, list[str]] = {}
    waiting = [path]
    while waiting:
        if (path := waiting.pop()) not in graph:
            graph[path] = included_by(tree, path)
            waiting += graph[path]
    return graph
