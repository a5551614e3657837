"""Includes, macros and conditions: a file to the tokens that a compiler would parse.

Which macros a build defines is not known. A condition that asks about one is a `Guess`, and
`whatever_the_build` accepts a result only if it stays the same when guesses are reversed.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import InputError, Location, quoted
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.tree import Tree
from oppflow.cpp.lexer import UNCLOSED_COMMENT, Passage, Tokens, passages, split
from oppflow.cpp.preprocess.conditions import DEFINED, TESTS, holds
from oppflow.cpp.preprocess.includes import included_name, resolve
from oppflow.cpp.preprocess.macros import Macros
from oppflow.cpp.rules import CPP_UNREADABLE

MAX_INCLUDE_DEPTH = 64
MAX_GUESSES = 64
MAX_FILE_CHARACTERS = 2_000_000
# These three count a file with its includes, over all its readings.
MAX_CHARACTERS = 16_000_000
MAX_TOKENS = 1_000_000
MAX_DIRECTIVES = 50_000

_WORD = re.compile(r"\w*")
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

    def error(self) -> InputError:
        message = f"the result depends on {quoted(self.macro)}, which only the build can set"
        return CPP_UNREADABLE.error(self.location, message)


class Source(Struct, frozen=True):
    tokens: Tokens
    guesses: list[Guess]
    macros: Macros
    """As they stand at the end of the file."""
    missing: list[str]
    """The includes that were looked for and not found."""
    has_defaults: bool
    """Whether a macro got a value under `#ifndef`, which a skipped include may have set before."""
    readings: int = 1
    """How many readings of the file there are, to share one budget of evaluation steps."""

    def says_the_same(self, other: "Source") -> bool:
        same_macros = self.macros.defined == other.macros.defined
        return same_macros and self.tokens.texts == other.tokens.texts


def project_include(name: str) -> bool:
    """A copy or a test's stub of the toolkit would redefine the names that readers look for."""
    return not name.startswith(_TOOLKIT_FOLDERS)


def no_include(name: str) -> bool:
    return False


def readings(tree: Tree, path: str, follow: Follow) -> list[tuple[Guess | None, Source]]:
    """The file with every guess as first made, then each reversal that changes it.

    Guesses are reversed one at a time, and last of all together.
    """
    trials: list[tuple[Guess | None, frozenset[str]]] = [(None, frozenset())]
    sources: list[tuple[Guess | None, Source]] = []
    seen: set[str] = set()
    allowance = _Allowance()
    for guess, reverse in trials:
        source = _Preprocessor(tree, follow, reverse, allowance).source(path)
        for new in source.guesses:
            if new.condition not in seen:
                seen.add(new.condition)
                trials.append((new, reverse | {new.condition}))
            if len(seen) > MAX_GUESSES:
                message = f"more than {MAX_GUESSES} conditions depend on macros that the build sets"
                raise LIMIT_EXCEEDED.error(new.location, message)
        if not (sources and source.says_the_same(sources[0][1])):
            sources.append((guess, source))
        if reverse == trials[-1][1] != seen:
            trials.append((trials[1][0], frozenset(seen)))
    return [(guess, replace(source, readings=len(sources))) for guess, source in sources]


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
        raise guess.error()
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


class _Allowance:
    def __init__(self) -> None:
        self._used: Counter[str] = Counter()

    def take(self, amount: int, unit: str, limit: int, where: Location) -> None:
        self._used[unit] += amount
        if self._used[unit] > limit:
            message = f"more than {limit:,} {unit} of C++ to read, counting includes"
            raise LIMIT_EXCEEDED.error(where, message)


@lru_cache(maxsize=64)
def _passages(text: str) -> list[Passage]:
    return list(passages(text))


class _Preprocessor:
    def __init__(
        self, tree: Tree, follow: Follow, reverse: frozenset[str], allowance: _Allowance
    ) -> None:
        """`reverse` holds the conditions of the guesses to make the other way."""
        self._tokens = Tokens([], [], [])
        self._guesses: dict[str, Guess] = {}
        self._macros = Macros()
        self._missing: list[str] = []
        self._has_defaults = False
        self._tree, self._follow, self._reverse = tree, follow, reverse
        self._undefined = set(_NEVER_DEFINED)
        self._open: list[str] = []
        self._once: set[str] = set()
        self._allowance = allowance
        self._texts: list[str] = []
        self._lines: list[int] = []
        for definition in _PREDEFINED:
            self._macros.define(definition)

    def source(self, path: str) -> Source:
        self._read(path)
        guesses = list(self._guesses.values())
        return Source(self._tokens, guesses, self._macros, self._missing, self._has_defaults)

    def _read(self, path: str) -> None:
        text = self._tree.text(path)
        if len(text) > MAX_FILE_CHARACTERS:
            message = f"longer than the limit of {MAX_FILE_CHARACTERS:,} characters of C++"
            raise LIMIT_EXCEEDED.error(Location(path), message)
        self._allowance.take(len(text), "characters", MAX_CHARACTERS, Location(path))
        parts = _passages(text)
        directives = sum(part.is_directive for part in parts)
        self._allowance.take(directives, "directives", MAX_DIRECTIVES, Location(path))
        if parts and (last := parts[-1].text.rstrip()).endswith(UNCLOSED_COMMENT):
            where = Location(path, parts[-1].line + last.count("\n"))
            raise CPP_UNREADABLE.error(where, "this comment never closes")
        self._open.append(path)
        self._tokens.files.append((len(self._tokens.texts), path))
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
        texts, lines = self._macros.expand(self._texts, self._lines, self._open[-1])
        self._allowance.take(len(texts), "tokens", MAX_TOKENS, Location(self._open[-1]))
        self._tokens.texts.extend(texts)
        self._tokens.lines.extend(lines)
        self._texts, self._lines = [], []

    def _directive(self, parts: list[Passage], index: int, branches: list[_Branch]) -> None:
        keyword, rest = parts[index].command()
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
            test = TESTS[keyword].format(rest)
            if guarded := _guarded(test, parts[index + 1 : index + 3]):
                self._undefined.add(guarded)
                self._has_defaults |= index > 0
            branch.active = branch.decided = self._decide(test, where, branch)

    def _obey(self, keyword: str, rest: str, where: Location) -> None:
        if self._texts:
            self._flush()
        if keyword == "define":
            self._macros.define(rest)
        elif keyword == "undef":
            self._macros.defined.pop(rest, None)
            self._undefined.add(rest)
        elif keyword == "pragma" and rest == "once":
            self._once.add(where.path)
        elif keyword == "error":
            raise CPP_UNREADABLE.error(where, f"#error {quoted(rest)}")
        elif keyword == "include":
            if rest.isidentifier():
                rest = "".join(self._macros.expand([rest], [where.line], where.path)[0])
            name = included_name(f"include {rest}")
            if name and self._follow(name):
                self._include(name, where)

    def _include(self, name: str, where: Location) -> None:
        path = resolve(self._tree, where.path, name)
        if path is None:
            self._missing.append(name)
        elif path not in self._once and path not in self._open:
            if len(self._open) > MAX_INCLUDE_DEPTH:
                message = f"includes nest more than {MAX_INCLUDE_DEPTH} deep"
                raise LIMIT_EXCEEDED.error(where, message)
            self._read(path)
            self._tokens.files.append((len(self._tokens.texts), where.path))

    def _decide(self, test: str, where: Location, branch: _Branch) -> bool:
        def is_known(name: str) -> bool:
            is_guard = name.rstrip("_").endswith(("_H", "_HPP"))
            return is_guard or name in self._macros.defined or name in self._undefined

        def answer(defined: re.Match[str]) -> str:
            name = defined[1] or defined[2]
            return f" {int(name in self._macros.defined)} " if is_known(name) else f" {name} "

        texts = self._macros.expand(*split(DEFINED.sub(answer, test), where.line), where.path)[0]
        texts = ["0" if text in self._undefined else text for text in texts]
        self._allowance.take(len(texts), "tokens", MAX_TOKENS, where)
        value, unknown = holds(texts, where)
        if not unknown:
            return value
        branch.is_guessed = True
        # `#ifdef A` and `#ifndef A` are one guess.
        condition = " ".join(texts[1:] if texts == ["!", unknown] else texts)
        self._guesses.setdefault(condition, Guess(condition, unknown, where))
        return value != (condition in self._reverse)


def _guarded(test: str, following: list[Passage]) -> str | None:
    """The macro, if this is `#ifndef A` and then `#define A`: a guard or a default, not a guess."""
    match = DEFINED.fullmatch(test[1:].lstrip()) if test.startswith("!") else None
    name = match and (match[1] or match[2])
    commands = (part.command() for part in following if part.is_directive)
    defined = (_WORD.findall(rest)[0] for keyword, rest in commands if keyword == "define")
    return name if name and name in defined else None
