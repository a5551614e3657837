"""All the files that a compiler might read for a source file, whatever its macros are."""

import os
import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from oppflow.core.outputs import digest
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.cpp.preprocess.includes import files_ending_in, path_beside

_SPLICE = re.compile(rb"\\[ \t]*+\r?\n")
_GAP = rb"(?>(?:[ \t]|/\*.*?\*/)*)"
_NAME = rb'(?:"([^"\r\n]+)"|<([^>\r\n]+)>)'
_INCLUDE = re.compile(
    rb"#%b(?:include|import|embed)(_next)?\b%b(?:%b|(?=[A-Za-z_]))" % (_GAP, _GAP, _NAME), re.DOTALL
)
_HAS_INCLUDE = re.compile(rb"__has_include(_next)?\s*+\(\s*+(?:%b|(?=[A-Za-z_]))" % _NAME)


class Include(Struct, frozen=True, array_like=True, gc=False):
    name: str
    quoted: bool
    """If so, a file beside the includer ends the compiler's search."""


class ScannedSource(Struct, frozen=True, array_like=True):
    digest: str
    includes: tuple[Include, ...]
    computed: bool
    """It includes a file whose name a macro gives."""


class IncludeClosure(Struct):
    files: dict[str, str] = {}
    """The digest of each file, by path."""
    missing: set[str] = set()
    """The names that were not found, such as the toolkit's headers."""
    computed: bool = False
    """A macro names an included file, so any other file might belong here too."""


def scan_source(data: bytes) -> ScannedSource:
    """Includes under any condition count, and so do those in comments."""
    code = _SPLICE.sub(b"", searchable(data))
    includes, computed = [], False
    for match in (*_INCLUDE.finditer(code), *_HAS_INCLUDE.finditer(code)):
        is_next, quoted, angled = match.groups()
        if quoted or angled:
            name = os.fsdecode(quoted or angled).replace("\\", "/")
            includes.append(Include(name, bool(quoted) and not is_next))
        else:
            # A comment such as "// #include the header first" must not count as a computed include.
            line = code[code.rfind(b"\n", 0, match.start()) + 1 : match.start()]
            computed |= not line.lstrip().startswith(b"//")
    return ScannedSource(digest(data).hex(), tuple(includes), computed)


def include_closure(
    paths: Iterable[str],
    scan: Callable[[str], ScannedSource | None],
    candidates: Callable[[str, Include], list[str]],
) -> IncludeClosure:
    """`scan` gives None for no file. `candidates` gives the files that an includer may mean."""
    closure = IncludeClosure()
    waiting = list(paths)
    while waiting:
        path = waiting.pop()
        if path in closure.files or not (source := scan(path)):
            continue
        closure.files[path] = source.digest
        closure.computed |= source.computed
        for include in source.includes:
            if found := candidates(path, include):
                waiting += found
            else:
                closure.missing.add(include.name)
    return closure


def every_candidate(tree: Tree, includer: str, include: Include) -> list[str]:
    """Where the search path is unknown: the file beside the includer, else all of that name."""
    beside = path_beside(includer, include.name)
    return [beside] if include.quoted and tree.has(beside) else files_ending_in(tree, include.name)
