"""Which files include which, across a whole project."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from oppflow.core.findings import Finding, InputError
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.ops.layout import by_folder


def reaching(work: Work, cpp: Iterable[str], targets: Collection[str], tree: Tree) -> set[str]:
    """The files among `cpp` that include one of `targets`, however indirectly, under any `#if`.

    Names are resolved in `tree`, which may list files that have been deleted.
    """
    from oppflow.cpp.scan import find_include

    by_base_name = defaultdict(list)
    for folder in work.map(read_includes, by_folder(cpp)).values():
        for includer, names in folder.items():
            for name in names:
                by_base_name[name.rpartition("/")[2]].append((includer, name))
    found: set[str] = set()
    waiting = list(targets)
    for path in waiting:
        for includer, name in by_base_name.get(posixpath.basename(path), ()):
            if includer not in found and find_include(tree, includer, name) == path:
                found.add(includer)
                waiting.append(includer)
    return found


def read_includes(tree: Tree, paths: list[str]) -> tuple[dict[str, list[str]], list[Finding]]:
    """A unit of work. An unreadable file is reported by whatever needs its content."""
    from oppflow.cpp.scan import included_names

    names = {}
    for path in paths:
        with suppress(InputError):
            names[path] = included_names(tree, path)
    return names, []
