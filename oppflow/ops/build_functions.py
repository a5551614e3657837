"""What the CMake functions that ops call do, as the project's `cmake/func.cmake` defines them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from oppflow.core.text import decode
from oppflow.core.tree import Tree
from oppflow.ops.cmake_syntax import WrittenCall, written_calls
from oppflow.ops.layout import parent_of

FUNCTIONS_FILE = "cmake/func.cmake"


class BuildFunction(Struct, frozen=True):
    """A function or macro."""

    calls: list[WrittenCall]
    """Its commands, and those of the functions that it calls."""

    def mentions(self, text: str) -> bool:
        return any(text in word for call in self.calls for word, _, _ in call.words)

    def patterns(self) -> Iterator[tuple[str, bool]]:
        """The patterns by which it collects files, and whether each reaches into subfolders."""
        for call in self.calls:
            words = [word for word, _, _ in call.words]
            if call.name == "file" and words[:1] in (["GLOB"], ["GLOB_RECURSE"]):
                yield from ((word, words[0] != "GLOB") for word in words[2:] if "*" in word)


def build_function(tree: Tree, folder: str, name: str) -> BuildFunction | None:
    """As the nearest such file above an op's folder defines it."""
    while not tree.has(path := folder + FUNCTIONS_FILE):
        if not folder:
            return None
        folder = parent_of(folder)
    defined = _definitions(tree.read(path), path)
    if name not in defined:
        return None
    names = [name]
    for each in names:
        names += sorted({call.name for call in defined[each] if call.name in defined} - {*names})
    return BuildFunction([call for each in names for call in defined[each]])


@lru_cache(maxsize=2)
def _definitions(data: bytes, path: str) -> dict[str, list[WrittenCall]]:
    """The commands of each function. Every op asks for the same file, so it is parsed once."""
    bodies = _bodies(written_calls(decode(data, path)))
    return {opening.words[0][0].lower(): body for opening, *body in bodies}


def _bodies(calls: Iterable[WrittenCall]) -> Iterator[list[WrittenCall]]:
    body: list[WrittenCall] = []
    for call in calls:
        if call.name in ("endfunction", "endmacro") and body:
            yield body
            body = []
        elif body or (call.name in ("function", "macro") and call.words):
            body.append(call)
