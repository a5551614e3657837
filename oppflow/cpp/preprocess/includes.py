"""Finding included files without knowing the compiler's search path."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from oppflow.core.tree import Tree

_INCLUDE = re.compile(r'\s*include\s*(?:"([^"\n]+)"|<([^>\n]+\.[^>\n]+)>)')
_IN_SIBLING = re.compile(r"(?>(?:\.\./)+)([^/]++)/(.+)")
_INCLUDE_LINE = re.compile(rb"#[ \t]*+(include[^\r\n]*)")


def included_name(directive: str) -> str | None:
    """The file that `include "a/b.h"` or `include <a/b.h>` names; None for `<vector>`."""
    match = _INCLUDE.match(directive)
    return (match[1] or match[2]).replace("\\", "/") if match else None


def candidates(tree: Tree, includer: str, name: str, *, is_quoted: bool = True) -> list[str]:
    """The file beside the includer, else all whose path ends in `name`, the nearest first.

    To find none is no fault: toolkit and system headers are not in the tree.
    """
    folder = posixpath.dirname(includer)
    beside = posixpath.normpath(posixpath.join(folder, name))
    if is_quoted and beside != includer and tree.has(beside):
        return [beside]
    ending = "/" + re.sub(r"^(?:\.\./)+", "", posixpath.normpath(name))
    named = tree.named(posixpath.basename(ending))
    found = [path for path in named if f"/{path}".endswith(ending) and path != includer]
    return sorted(found, key=lambda path: _distance(folder, path))


def resolve(tree: Tree, includer: str, name: str) -> str | None:
    """The likeliest of the `candidates`."""
    return next(iter(candidates(tree, includer, name)), None)


def find_include(tree: Tree, includer: str, name: str) -> str | None:
    """Kernels are compiled from a copy of the tree in which `a/op_kernel/b.h` is `a/b.h`."""
    found = resolve(tree, includer, name)
    if found is None and (sibling := _IN_SIBLING.fullmatch(name)):
        return resolve(tree, includer, f"{sibling[1]}/op_kernel/{sibling[2]}")
    return found


def included_names(tree: Tree, path: str) -> list[str]:
    """What a file includes, as written, whatever conditions or comments surround the lines."""
    data = tree.read(path)
    # Dropping the NUL bytes of UTF-16 would garble a name that is not ASCII.
    directives = _INCLUDE_LINE.findall(tree.text(path).encode() if 0 in data else data)
    return list(filter(None, map(included_name, map(os.fsdecode, directives))))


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

    def __init__(self, includes: Mapping[str, list[str]], tree: Tree) -> None:
        """`includes` holds the `included_names` of each file. `tree` may list deleted files."""
        self._tree = tree
        self._by_base_name = defaultdict(list)
        for includer, names in includes.items():
            for name in names:
                self._by_base_name[name.rpartition("/")[2]].append((includer, name))

    def reaching(self, targets: Iterable[str]) -> set[str]:
        """The files that may include one of `targets`, however indirectly."""
        found: set[str] = set()
        waiting = list(targets)
        for path in waiting:
            for includer, name in self._by_base_name.get(posixpath.basename(path), ()):
                if includer not in found and self._may_mean(includer, name, path):
                    found.add(includer)
                    waiting.append(includer)
        return found

    def _may_mean(self, includer: str, name: str, path: str) -> bool:
        found = candidates(self._tree, includer, name)
        return path in found if found else path == find_include(self._tree, includer, name)


def reaching(includes: Mapping[str, list[str]], targets: Iterable[str], tree: Tree) -> set[str]:
    return Includers(includes, tree).reaching(targets)


def _distance(folder: str, path: str) -> tuple[int, int, str]:
    """Nearest is the longest shared beginning, then the shortest path."""
    parts = path.split("/")
    shared = posixpath.commonprefix([folder.split("/"), parts])
    return -len(shared), len(parts), path
