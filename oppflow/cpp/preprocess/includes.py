"""Finding included files without knowing the compiler's search path."""

import posixpath
import re

from oppflow.core.tree import Tree

_INCLUDE = re.compile(r'\s*include\s*(?:"([^"\n]+)"|<([^>\n]+\.[^>\n]+)>)')


def included_name(directive: str) -> str | None:
    """The file that `include "a/b.h"` or `include <a/b.h>` names; None for `<vector>`."""
    match = _INCLUDE.match(directive)
    return (match[1] or match[2]).replace("\\", "/") if match else None


def resolve(tree: Tree, includer: str, name: str) -> str | None:
    """The file beside the includer, else the nearest one whose path ends in `name`.

    None is no fault: toolkit and system headers are not in the tree.
    """
    folder = posixpath.dirname(includer)
    beside = posixpath.normpath(posixpath.join(folder, name))
    if beside != includer and tree.has(beside):
        return beside
    ending = "/" + re.sub(r"^(?:\.\./)+", "", posixpath.normpath(name))
    candidates = [
        path
        for path in tree.named(posixpath.basename(ending))
        if f"/{path}".endswith(ending) and path != includer
    ]
    return min(candidates, key=lambda path: _distance(folder, path), default=None)


def _distance(folder: str, path: str) -> tuple[int, int, str]:
    """Nearest is the longest shared beginning, then the shortest path."""
    parts = path.split("/")
    shared = posixpath.commonprefix([folder.split("/"), parts])
    return -len(shared), len(parts), path
