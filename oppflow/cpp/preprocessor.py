"""Includes, macros and conditions: a file to the tokens that a compiler would parse.

Which macros a build defines is not known. A condition that asks about one is a `Guess`, and
`whatever_the_build` accepts a result only if it stays the same when each guess is reversed.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct

from oppflow.core.findings import InputError, Location, quoted
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.tree import Tree
from oppflow.cpp.conditions import holds
from oppflow.cpp.includes import included_name, resolve
from oppflow.cpp.lexer import UNCLOSED_COMMENT, Passage, Tokens, passages, split
from oppflow.cpp.macros import Macros
from oppflow.cpp.rules import CPP_UNREADABLE

MAX_INCLUDE_DEPTH = 64
MAX_INCLUDES = 5_000
MAX_SOURCE_CHARACTERS = 8_000_000
MAX_GUESSES = 64

_KEYWORD = re.compile(r"\s*(\w*)(.*)", re.DOTALL)
_DEFINED = re.compile(r"\bdefined\b\s*+(?:\(\s*+(\w+)\s*+\)|(\w+))")
_PREDEFINED = ("__cplusplus 201703L", "__GNUC__ 12", "__linux__ 1")
_TOOLKIT_FOLDERS = ("register/", "graph/", "exe_graph/")
_NEVER_DEFINED = frozenset({"_WIN32", "_WIN64", "_MSC_VER", "__APPLE__"})

Follow = Callable[[str], bool]
"""Whether to look for the file that an `#include` names, given as written."""
Reading = TypeVar("Reading")
Result = TypeVar("Result")


class Guess(Struct, frozen=True):
    """A condition that was decided as if the build did not define `macro`."""

    condition: str
    macro: str
    location: Location


class Source(Struct, frozen=True):
    tokens: Tokens
    guesses: list[Guess]
    macros: Macros
    """As they stand at the end of the file."""
    missing: list[str]
    """The includes that were looked for and not found."""
    has_defaults: bool
    """Whether a macro got a value under `#ifndef`, which a skipped include may have set before."""


def project_include(name: str) -> bool:
    """A copy or a test's stub of the toolkit would redefine the names that readers look for."""
    return not name.startswith(_TOOLKIT_FOLDERS)


def no_include(name: str) -> bool:
    return False


def preprocess(
    tree: Tree, path: str, follow: Follow = project_include, reverse: frozenset[str] = frozenset()
) -> Source:
    """`reverse` holds the conditions of the guesses to make the other way."""
    reader = _Preprocessor(tree, follow, reverse)
    reader.read(path)
    guesses = list(reader.guesses.values())
    return Source(reader.tokens, guesses, reader.macros, reader.missing, reader.has_defaults)


def readings(tree: Tree, path: str, follow: Follow) -> Iterator[tuple[Guess | None, Source]]:
    """The file with every guess as first made, then once for each guess with that one reversed."""
    trials: list[tuple[Guess | None, frozenset[str]]] = [(None, frozenset())]
    seen = set()
    for guess, reverse in trials:
        source = preprocess(tree, path, follow, reverse)
        for new in source.guesses:
            if new.condition not in seen:
                seen.add(new.condition)
                trials.append((new, reverse | {new.condition}))
            if len(seen) > MAX_GUESSES:
                message = f"more than {MAX_GUESSES} conditions depend on macros that the build sets"
                raise LIMIT_EXCEEDED.error(new.location, message)
        yield guess, source


def agreed(
    readings: Iterable[tuple[Guess | None, Reading]],
    read: Callable[[Reading], Result],
    meaning: Callable[[Result], object] = lambda result: result,
) -> Result:
    """What `read` makes of the first reading, provided that no other changes its `meaning`."""
    for guess, reading in readings:
        if guess is None:
            result = read(reading)
            continue
        with suppress(InputError):
            if meaning(read(reading)) == meaning(result):
                continue
        message = f"the result depends on {quoted(guess.macro)}, which only the build can set"
        raise CPP_UNREADABLE.error(guess.location, message)
    return result


def whatever_the_build(
    tree: Tree,
    path: str,
    read: Callable[[Source], Result],
    follow: Follow = project_include,
    meaning: Callable[[Result], object] = lambda result: result,
) -> Result:
    """What `read` makes of the file, provided that no guess changes its `meaning`."""
    return agreed(readings(tree, path, follow), read, meaning)


class _Branch(Struct):
    """An open `#if`."""

    line: int
    active: bool
    decided: bool
    is_guessed: bool
    """Whether it, or one around it, rests on a guess."""


@lru_cache(maxsize=256)
def _passages(text: str) -> list[Passage]:
    return list(passages(text))


class _Preprocessor:
    def __init__(self, tree: Tree, follow: Follow, reverse: frozenset[str]) -> None:
        self.tokens = Tokens([], [], [])
        self.guesses: dict[str, Guess] = {}
        self.macros = Macros()
        self.missing: list[str] = []
        self.has_defaults = False
        self._tree, self._follow, self._reverse = tree, follow, reverse
        self._undefined = set(_NEVER_DEFINED)
        self._open: list[str] = []
        self._once: set[str] = set()
        self._includes = self._characters = 0
        self._texts: list[str] = []
        self._lines: list[int] = []
        for definition in _PREDEFINED:
            self.macros.define(definition)

    def read(self, path: str) -> None:
        text = self._tree.text(path)
        self._characters += len(text)
        if self._characters > MAX_SOURCE_CHARACTERS:
            message = f"more than {MAX_SOURCE_CHARACTERS:,} characters of C++, counting includes"
            raise LIMIT_EXCEEDED.error(Location(path), message)
        parts = _passages(text)
        if parts and (last := parts[-1].text.rstrip()).endswith(UNCLOSED_COMMENT):
            where = Location(path, parts[-1].line + last.count("\n"))
            raise CPP_UNREADABLE.error(where, "this comment never closes")
        self._open.append(path)
        self.tokens.files.append((len(self.tokens.texts), path))
        branches: list[_Branch] = []
        for index, part in enumerate(parts):
            if part.is_directive:
                self._directive(parts, index, branches)
            elif not branches or branches[-1].active:
                texts, lines = split(part.text, part.line)
                self._texts += texts
                self._lines += lines
        if branches:
            raise CPP_UNREADABLE.error(Location(path, branches[-1].line), "#if without #endif")
        self._flush()
        self._open.pop()

    def _flush(self) -> None:
        """Code waits until the macros change, because a macro's arguments may span an `#if`."""
        texts, lines = self.macros.expand(self._texts, self._lines, self._open[-1])
        self.tokens.texts.extend(texts)
        self.tokens.lines.extend(lines)
        self._texts, self._lines = [], []

    def _directive(self, parts: list[Passage], index: int, branches: list[_Branch]) -> None:
        keyword, rest = _keyword(parts[index])
        where = Location(self._open[-1], parts[index].line)
        active = not branches or branches[-1].active
        is_guessed = bool(branches) and branches[-1].is_guessed
        if keyword in ("if", "ifdef", "ifndef"):
            branches.append(_Branch(where.line, False, not active, is_guessed))
        elif keyword not in ("elif", "else", "endif"):
            # A build that works does not take a guessed branch with an `#error` in it.
            if active and not (keyword == "error" and is_guessed):
                self._obey(keyword, rest, where)
            return
        if not branches:
            raise CPP_UNREADABLE.error(where, f"#{keyword} without #if")
        branch = branches[-1]
        if keyword == "endif":
            branches.pop()
        elif branch.decided:
            branch.active = False
        else:
            condition = {"ifdef": f"defined {rest}", "ifndef": f"!defined {rest}", "else": "1"}
            test = condition.get(keyword, rest)
            if guarded := _guarded(test, parts[index + 1 : index + 3]):
                self._undefined.add(guarded)
                self.has_defaults |= index > 0
            branch.active = branch.decided = self._decide(test, where, branch)

    def _obey(self, keyword: str, rest: str, where: Location) -> None:
        self._flush()
        if keyword == "define":
            self.macros.define(rest)
        elif keyword == "undef":
            self.macros.defined.pop(rest, None)
            self._undefined.add(rest)
        elif keyword == "pragma" and rest == "once":
            self._once.add(where.path)
        elif keyword == "error":
            raise CPP_UNREADABLE.error(where, f"#error {quoted(rest)}")
        elif keyword == "include":
            if rest.isidentifier():
                rest = "".join(self.macros.expand([rest], [where.line], where.path)[0])
            name = included_name(f"include {rest}")
            if name and self._follow(name):
                self._include(name, where)

    def _include(self, name: str, where: Location) -> None:
        path = resolve(self._tree, where.path, name)
        if path is None:
            self.missing.append(name)
        elif path not in self._once and path not in self._open:
            self._includes += 1
            if len(self._open) > MAX_INCLUDE_DEPTH:
                message = f"includes nest more than {MAX_INCLUDE_DEPTH} deep"
                raise LIMIT_EXCEEDED.error(where, message)
            if self._includes > MAX_INCLUDES:
                raise LIMIT_EXCEEDED.error(where, f"more than {MAX_INCLUDES:,} includes")
            self.read(path)
            self.tokens.files.append((len(self.tokens.texts), where.path))

    def _decide(self, test: str, where: Location, branch: _Branch) -> bool:
        def is_known(name: str) -> bool:
            return name in self.macros.defined or name in self._undefined

        def answer(defined: re.Match[str]) -> str:
            name = defined[1] or defined[2]
            return f" {int(name in self.macros.defined)} " if is_known(name) else f" {name} "

        texts = self.macros.expand(*split(_DEFINED.sub(answer, test), where.line), where.path)[0]
        texts = ["0" if text in self._undefined else text for text in texts]
        value, unknown = holds(texts, where)
        if not unknown:
            return value
        branch.is_guessed = True
        # `#ifdef A` and `#ifndef A` are one guess.
        condition = " ".join(texts[1:] if texts == ["!", unknown] else texts)
        self.guesses.setdefault(condition, Guess(condition, unknown, where))
        return value != (condition in self._reverse)


def _keyword(directive: Passage) -> tuple[str, str]:
    match = _KEYWORD.match(directive.text)
    assert match
    return match[1], match[2].strip()


def _guarded(test: str, following: list[Passage]) -> str | None:
    """The macro, if this is `#ifndef A` and then `#define A`: a guard or a default, not a guess."""
    match = _DEFINED.fullmatch(test[1:].lstrip()) if test.startswith("!") else None
    name = match and (match[1] or match[2])
    defines = (_keyword(part) for part in following if part.is_directive)
    is_guard = any(word == "define" and re.match(rf"{name}\b", rest) for word, rest in defines)
    return name if is_guard else None
