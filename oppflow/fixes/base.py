"""What a fix is given, and what it returns."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from oppflow.core.edits import Edit, Rename
from oppflow.core.findings import Finding
from oppflow.core.rules import Rule
from oppflow.core.text import decode_exactly
from oppflow.core.tree import Tree
from oppflow.ops.index import OpIndex


class FixContext:
    """The project that the findings are about.

    Reports cache fixes. So take from the index only the project's paths and CMake settings, and
    the ops that the finding names or whose folder holds its file.
    """

    def __init__(self, tree: Tree, index: OpIndex) -> None:
        self.tree = tree
        self.index = index
        self._texts: dict[str, str] = {}

    def exact_text(self, path: str) -> str:
        """The text that the offsets of an `Edit` count in."""
        if path not in self._texts:
            self._texts[path] = decode_exactly(self.tree.read(path), path)[0]
        return self._texts[path]

    def new_file(self, path: str, text: str) -> Edit:
        """The edit that creates a file, in a folder that exists."""
        self._texts[path] = ""
        return Edit(path, 0, 0, text)


Mend = Callable[[FixContext, Finding], Sequence[Edit | Rename]]
"""Gives nothing where the intent is open. One edit need not finish the job: fixing repeats."""


class Fixer(Struct, frozen=True):
    mend: Mend
    does: str
    unsafe: str
    """Why it could change which kernels are built or how an op behaves; empty if it cannot."""


FIXERS: dict[str, list[Fixer]] = {}
"""By rule. The first that gives edits is the finding's fix."""


def fixer(rule: Rule, does: str, *, unsafe: str = "") -> Callable[[Mend], Mend]:
    def register(mend: Mend) -> Mend:
        FIXERS.setdefault(rule.name, []).append(Fixer(mend, does, unsafe))
        return mend

    return register
