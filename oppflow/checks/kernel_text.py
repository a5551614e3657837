"""A file and all that it includes, as the compilations for one SoC may see them.

Most files of a kernel hold nothing that a check asks for, so a file is lexed only after a search
of its bytes has found a word.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from msgspec import Struct

from oppflow.core.findings import Location, quoted
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.cpp.lexer import Passage, split
from oppflow.cpp.preprocess.conditions import TESTS
from oppflow.cpp.preprocess.includes import find_include, included_name, included_names
from oppflow.cpp.preprocess.macros import Macros
from oppflow.cpp.rules import CPP_UNREADABLE
from oppflow.cpp.scan import Branch, KernelBuild, branched_passages, undecided

UNDECIDED = "#"
"""Stands in code where a branch begins or ends that only some compilations take."""

WORD = re.compile(r"\b[A-Za-z_]\w*+")
_DEFINE = re.compile(rb"#[ \t]*+define[ \t]++(\w++)")
_BRACKETS = {"(": re.compile(r"[()]"), "{": re.compile(r"[{}]")}
_CALL = re.compile(r"\b(\w++)\s*+\(")
_SEPARATOR = re.compile(r"[(){},]")
_VARIES = re.compile(r"DTYPE_|TILING_KEY|^1$")
_TOOLKIT_HEADER = re.compile(r"kernel_operator(?:_\w+_intf)?\.h|kernel_tiling/|ascendc/host_api/")
_TOOLKIT_LIBRARIES = ("lib/", "adv_api/", "basic_api/", "simt_api/", "std", "math.h")


class Directive(Struct, frozen=True, gc=False):
    keyword: str
    text: str
    location: Location
    branches: tuple[Branch, ...]
    """Those around it that are undecided. For a condition, the last is the one that it opens."""


class VisibleFile(Struct, frozen=True, eq=False):
    """One file without its comments, and without the branches that the SoC rules out."""

    path: str
    code: str
    """Line N follows the Nth line break. Directives are left out."""
    directives: list[Directive]
    defines: dict[str, list[Directive]]
    stretches: list[tuple[int, tuple[Branch, ...]]]
    """The offset of each stretch of `code`, and the undecided branches around it."""

    def locate(self, offset: int) -> Location:
        return Location(self.path, self.code.count("\n", 0, offset))

    def branches_at(self, offset: int) -> tuple[Branch, ...]:
        return self.stretches[bisect_right(self.stretches, offset, key=lambda s: s[0]) - 1][1]


class IncludedFiles:
    """What a file reaches through its includes, whatever conditions surround them."""

    def __init__(self, tree: Tree, root: str) -> None:
        self.tree, self.root = tree, root
        self.contents: dict[str, bytes] = {}
        self.includes: dict[tuple[str, str | None], str] = {}
        """The included file, by the includer and the name as written."""
        self.is_whole = True
        """Whether all were found, but for the toolkit's basic headers."""
        self._includers: dict[str, list[str]] = defaultdict(list)
        self._holding: dict[str, list[str]] = {}
        waiting = [root]
        for path in waiting:
            if path in self.contents:
                continue
            self.contents[path] = searchable(tree.read(path))
            for name in included_names(tree, path):
                # A copy or a test's stub of the toolkit would define the names that checks seek.
                if _TOOLKIT_HEADER.match(name):
                    continue
                if found := find_include(tree, path, name):
                    self.includes[path, name] = found
                    self._includers[found].append(path)
                    waiting.append(found)
                else:
                    self.is_whole &= name.startswith(_TOOLKIT_LIBRARIES)

    @cached_property
    def macros(self) -> dict[str, list[str]]:
        """The files that may define each macro."""
        found = defaultdict(list)
        for path, data in self.contents.items():
            for name in _DEFINE.findall(data):
                found[name.decode()].append(path)
        return dict(found)

    def holding(self, word: str) -> list[str]:
        if word not in self._holding:
            wanted = word.encode()
            self._holding[word] = [path for path, data in self.contents.items() if wanted in data]
        return self._holding[word]

    def leading_to(self, paths: list[str]) -> set[str]:
        found, waiting = set(), list(paths)
        for path in waiting:
            if path not in found:
                found.add(path)
                waiting += self._includers[path]
        return found


class KernelText:
    def __init__(self, files: IncludedFiles, build: KernelBuild) -> None:
        self.files, self.build = files, build
        self._visible: dict[str, VisibleFile] = {}
        self._found: dict[tuple[str, ...], dict[VisibleFile, bool]] = {}
        self._macros = Macros()

    def file(self, path: str) -> VisibleFile:
        if path not in self._visible:
            self._visible[path] = visible_file(self.files.tree.text(path), path, self.build)
        return self._visible[path]

    def holding(self, word: str) -> dict[VisibleFile, bool]:
        """The included files that may hold a word, and whether every compilation includes each."""
        return self.among(self.files.holding(word))

    def among(self, paths: list[str]) -> dict[VisibleFile, bool]:
        """Like `holding`, for given files."""
        if (key := tuple(paths)) not in self._found:
            reached = self._reached(self.files.leading_to(paths)) if paths else {}
            self._found[key] = {self.file(p): reached[p] for p in paths if p in reached}
        return self._found[key]

    def calls(self, name: str) -> Iterator[tuple[str, Location, bool]]:
        """The arguments and place of each call, and whether every compilation sees it."""
        for file, is_certain in self.holding(name).items():
            for offset, arguments in calls_in(file.code, name):
                yield arguments, file.locate(offset), is_certain and not file.branches_at(offset)

    def expand(self, code: str) -> str:
        """Raises `InputError` for a macro that has several definitions."""
        waiting = WORD.findall(code)
        for name in waiting:
            if name not in self._macros.defined and (definition := self._definition(name)):
                self._macros.define(definition)
                waiting += WORD.findall(definition)
        return " ".join(self._macros.expand(*split(code, 0), self.files.root)[0])

    def _definition(self, name: str) -> str | None:
        if name not in self.files.macros:
            return None
        found = {
            " ".join(directive.text.split()): directive.location
            for file in self.among(self.files.macros[name])
            for directive in file.defines.get(name, ())
        }
        if len(found) > 1:
            message = f"{quoted(name)} has several definitions"
            raise CPP_UNREADABLE.error(max(found.values()), message)
        return next(iter(found), None)

    def _reached(self, relevant: set[str]) -> dict[str, bool]:
        reached: dict[str, bool] = {}
        waiting = [(self.files.root, True)]
        for path, is_certain in waiting:
            if path in reached and reached[path] >= is_certain:
                continue
            reached[path] = is_certain
            for directive in self.file(path).directives:
                if directive.keyword == "include":
                    name = included_name(f"include {directive.text}")
                    if (found := self.files.includes.get((path, name), "")) in relevant:
                        waiting.append((found, is_certain and not directive.branches))
        return reached


def varies_by_call(branches: tuple[Branch, ...]) -> bool:
    """Whether only the dtypes and the tiling key decide them, so that some kernel takes them."""
    return all(_VARIES.search(each) for branch in branches for each in branch.conditions)


def closing(code: str, opening: int) -> int:
    """The offset of the bracket that closes the one at `opening`, or else the end."""
    depth = 0
    for bracket in _BRACKETS[code[opening]].finditer(code, opening):
        depth += 1 if bracket[0] == code[opening] else -1
        if not depth:
            return bracket.start()
    return len(code)


def calls_in(code: str, name: str) -> Iterator[tuple[int, str]]:
    """The offset of each call that is not inside another, and the text in its parentheses."""
    end = 0
    while (start := code.find(name, end)) >= 0:
        end = start + len(name)
        if (call := _CALL.match(code, start)) and call[1] == name:
            end = closing(code, call.end() - 1)
            yield start, code[call.end() : end]


def items_of(text: str) -> list[str]:
    """A list, split at the commas that are outside parentheses and braces."""
    items, depth, start = [], 0, 0
    for mark in _SEPARATOR.finditer(text):
        if mark[0] != ",":
            depth += 1 if mark[0] in "({" else -1
        elif not depth:
            items.append(text[start : mark.start()])
            start = mark.end()
    return list(filter(None, map(str.strip, [*items, text[start:]])))


@lru_cache(maxsize=64)
def _passages(text: str, path: str) -> list[tuple[Passage, tuple[Branch, ...]]]:
    return list(branched_passages(text, path, with_conditions=True))


def visible_file(text: str, path: str, build: KernelBuild) -> VisibleFile:
    pieces, directives = [], []
    stretches: list[tuple[int, tuple[Branch, ...]]] = [(0, ())]
    line = length = 0
    outer: tuple[Branch, ...] = ()
    branches: tuple[Branch, ...] | None = ()
    for part, around in _passages(text, path):
        if around is not outer:
            outer, branches = around, undecided(around, build)
        if branches is None:
            continue
        if part.is_directive:
            keyword, rest = part.command()
            if keyword not in TESTS or branches[-1:] == around[-1:]:
                directives.append(Directive(keyword, rest, Location(path, part.line), branches))
            continue
        piece = "\n" * (part.line - line) + part.text
        if branches != stretches[-1][1]:
            stretches.append((length, branches))
            piece = UNDECIDED + piece
        pieces.append(piece)
        line, length = part.line + part.text.count("\n"), length + len(piece)
    defines = defaultdict(list)
    for directive in directives:
        if directive.keyword == "define" and (name := WORD.match(directive.text)):
            defines[name[0]].append(directive)
    return VisibleFile(path, "".join(pieces), directives, dict(defines), stretches)
