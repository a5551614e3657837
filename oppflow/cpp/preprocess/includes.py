"""Finding included files without knowing the compiler's search path."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

from oppflow.core.tree import Tree

_INCLUDE = re.compile(r'\s*include\s*(?:"([^"\n]+)"|<([^>\n]+\.[^>\n]+)>)')
_IN_SIBLING = re.compile(r"(?>(?:\.\./)+)([^/]++)/(.+)")
_INCLUDE_LINE = re.compile(rb"#[ \t]*+(include[^\r\n]*)")


def included_name(directive: str) -> str | None:
    """The file that `include "a/b.h"` or `include <a/b.h>` names; None for `<vector>`."""
    match = _INCLUDE.match(directive)
    return (match[1] or match[2]).replace("\\", "/") if match else None


def path_beside(includer: str, name: str) -> str:
    """Where a compiler first looks for a name in quotes."""
    return posixpath.normpath(posixpath.join(includer.rpartition("/")[0], name))


def files_ending_in(tree: Tree, name: str) -> list[str]:
    """The files that some search path could lead to."""
    ending = _ending(name)
    return [path for path in tree.named(ending.rpartition("/")[2]) if f"/{path}".endswith(ending)]


def candidates(tree: Tree, includer: str, name: str, *, is_quoted: bool = True) -> list[str]:
    """The file beside the includer, else all whose path ends in `name`, the nearest first.

    To find none is no fault: toolkit and system headers are not in the tree.
    """
    beside = path_beside(includer, name)
    if is_quoted and beside != includer and tree.has(beside):
        return [beside]
    folder = includer.rpartition("/")[0]
    found = [path for path in files_ending_in(tree, name) if path != includer]
    return sorted(found, key=lambda path: _distance(folder, path)) if len(found) > 1 else found


@lru_cache(maxsize=1024)
def _ending(name: str) -> str:
    return "/" + re.sub(r"^(?:\.\./)+", "", posixpath.normpath(name))


def find_include(tree: Tree, includer: str, name: str) -> str | None:
    """The likeliest of the `candidates`."""
    found = candidates(tree, includer, name)
    # Kernels are compiled from a copy of the tree in which `a/op_kernel/b.h` is `a/b.h`.
    if not found and (sibling := _IN_SIBLING.fullmatch(name)):
        found = candidates(tree, includer, f"{sibling[1]}/op_kernel/{sibling[2]}")
    return found[0] if found else None


def included_names(tree: Tree, path: str) -> list[str]:
    """What a file includes, as written, whatever conditions or comments surround the lines."""
    data = tree.read(path)
    # Dropping the NUL bytes of UTF-16 would garble a name that is not ASCII.
    directives = _INCLUDE_LINE.findall(tree.text(path).encode() if 0 in data else data)
    return list(filter(None, map(_name_in, directives)))


@lru_cache(maxsize=1024)
def _name_in(directive: bytes) -> str | None:
    return included_name(os.fsdecode(directive))


def included_by(tree: Tree, path: str) -> list[str]:
    """Those of `included_names` that are files of the project."""
    found = (find_include(tree, path, name) for name in included_names(tree, path))
    return list(filter(None, found))


def include_graph(tree: Tree, path: str) -> dict[str, list[str]]:
    """`included_by` for a file and all that it reaches."""
    graph: dict[str, list[str]] = {}
    waiting = [path]
    while waiting:
        if (path := waiting.pop()) not in graph:
            graph[path] = included_by(tree, path)
            waiting += graph[path]
    return graph


class Includers:
    """Which files may include which, across a project."""

    def __init__(self, includes: Mapping[str, list[str]]) -> None:
        """`includes` holds the `included_names` of each file."""
        self._includes = includes

    @cached_property
    def by_base_name(self) -> dict[str, dict[str, list[str]]]:
        """Each name under which such a file is included, and the files that write it so."""
        by_name = defaultdict(list)
        for includer, names in self._includes.items():
            for name in names:
                by_name[name].append(includer)
        found: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for name, includers in by_name.items():
            found[name.rpartition("/")[2]][name] = includers
        return dict(found)

    def naming(self, path: str) -> list[tuple[str, str]]:
        """Each file that includes one of this base name, and the name that it writes."""
        by_name = self.by_base_name.get(path.rpartition("/")[2], {})
        return [(includer, name) for name, includers in by_name.items() for includer in includers]

    def reaching(self, targets: Iterable[str], tree: Tree) -> set[str]:
        """Those that may include a target, however indirectly. `tree` may list deleted files."""
        found: set[str] = set()
        waiting = list(targets)
        for path in waiting:
            for includer, name in self.naming(path):
                if includer not in found and _may_mean(tree, includer, name, path):
                    found.add(includer)
                    waiting.append(includer)
        return found


def _may_mean(tree: Tree, includer: str, name: str, path: str) -> bool:
    found = candidates(tree, includer, name)
    return path in found if found else path == find_include(tree, includer, name)


def _distance(folder: str, path: str) -> tuple[int, int, str]:
    """Nearest is the longest shared beginning, then the shortest path."""
    parts = path.split("/")
    shared = posixpath.commonprefix([folder.split("/"), parts])
    return -len(shared), len(parts), path
