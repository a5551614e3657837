"""One C++ file, as bytes and as the code that a build may see of it.

Most files hold nothing that a check asks for. So a file is decoded and lexed only after a search
of its bytes has found a word, and then once for all checks and SoCs of an op.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import groupby
from operator import itemgetter

from msgspec import Struct

from oppflow.checks.code_search import WORD
from oppflow.checks.limits import within_limits
from oppflow.checks.remembered import remembered
from oppflow.core.findings import Location
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.cpp.lexer import Passage
from oppflow.cpp.preprocess.conditions import TESTS
from oppflow.cpp.preprocess.includes import included_name
from oppflow.cpp.scan import Branch, KernelBuild, branched_passages, undecided

UNDECIDED = "#"
"""Stands in code where a branch begins or ends that only some compilations take."""

_VARIES = re.compile(r"DTYPE_|TILING_KEY|^1$")

Branches = tuple[Branch, ...]

_Region = tuple[Branches, list[Passage]]
"""Passages that follow each other in the same `#if` branches."""


class Directive(Struct, frozen=True, gc=False):
    keyword: str
    text: str
    location: Location
    branches: Branches
    """The undecided branches around it. A condition counts as inside the branch that it opens."""


class VisibleFile:
    """One file without its comments, and without the branches that a build rules out."""

    def __init__(self, path: str, regions: list[_Region], verdicts: list[Branches | None]) -> None:
        """`verdicts` holds the `undecided` branches of each region."""
        self.path, self.verdicts, self._regions = path, verdicts, regions
        self.stretches: list[tuple[int, Branches]] = [(0, ())]
        """The offset of each stretch of `code`, and the undecided branches around it."""
        pieces, line, length = [], 0, 0
        for (_, parts), branches in zip(regions, verdicts, strict=True):
            if branches is None:
                continue
            for part in parts:
                if part.is_directive:
                    continue
                piece = "\n" * (part.line - line) + part.text
                if branches != self.stretches[-1][1]:
                    self.stretches.append((length, branches))
                    piece = UNDECIDED + piece
                pieces.append(piece)
                line, length = part.line + part.text.count("\n"), length + len(piece)
        self.code = "".join(pieces)
        """Line N follows the Nth line break. Directives are left out."""

    @cached_property
    def directives(self) -> list[Directive]:
        """Without the conditions that the build decides."""
        found = []
        for (around, parts), branches in zip(self._regions, self.verdicts, strict=True):
            if branches is None:
                continue
            for part in parts:
                if part.is_directive:
                    keyword, rest = part.command()
                    # An `#elif` or `#else` without its `#if` has no branch around it.
                    if keyword not in TESTS or (around and branches[-1:] == around[-1:]):
                        where = Location(self.path, part.line)
                        found.append(Directive(keyword, rest, where, branches))
        return found

    @cached_property
    def defines(self) -> dict[str, list[Directive]]:
        found = defaultdict(list)
        for directive in self.directives:
            if directive.keyword == "define" and (name := WORD.match(directive.text)):
                found[name[0]].append(directive)
        return dict(found)

    @cached_property
    def includes(self) -> list[tuple[str, Directive]]:
        """Each `#include`, with the name as written."""
        lines = [each for each in self.directives if each.keyword == "include"]
        return [(name, each) for each in lines if (name := included_name(f"include {each.text}"))]

    def locate(self, offset: int) -> Location:
        return Location(self.path, self.code.count("\n", 0, offset))

    def branches_at(self, offset: int) -> Branches:
        return self.stretches[bisect_right(self.stretches, offset, key=itemgetter(0)) - 1][1]


class SourceFile:
    def __init__(self, tree: Tree, path: str) -> None:
        self.tree, self.path = tree, path
        self.data = searchable(tree.read(path))
        self._views: list[VisibleFile] = []

    @cached_property
    def text(self) -> str:
        return within_limits(self.tree.text(self.path), self.path)

    @remembered
    def visible(self, build: KernelBuild) -> VisibleFile:
        """Builds that see the same get the same object, and so share what is found in it."""
        verdicts = [undecided(around, build) for around, _ in self._regions]
        for view in self._views:
            if view.verdicts == verdicts:
                return view
        self._views.append(VisibleFile(self.path, self._regions, verdicts))
        return self._views[-1]

    @cached_property
    def _regions(self) -> list[_Region]:
        parts = branched_passages(self.text, self.path, with_conditions=True)
        runs = groupby(parts, itemgetter(1))
        return [(around, [part for part, _ in run]) for around, run in runs]


SourceFiles = Callable[[str], SourceFile]
"""Gives the same object whenever it is asked for the same path."""


def varies_by_call(branches: Branches) -> bool:
    """Whether only dtypes and the tiling key decide the branches, so some kernel takes them."""
    return all(_VARIES.search(each) for branch in branches for each in branch.conditions)
