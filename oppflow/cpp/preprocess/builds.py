"""Reading a file as every build could.

What only the build knows, a macro or the choice between two headers, is a `Guess`. A result is
accepted only if it stays the same however the guesses are made.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from oppflow.core.findings import InputError
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.tree import Tree
from oppflow.cpp.preprocess.flags import NO_FLAGS, CompilerFlags
from oppflow.cpp.preprocess.preprocessor import (
    Allowance,
    Follow,
    Guess,
    Preprocessor,
    Source,
    project_include,
)

MAX_GUESSES = 64
MAX_COMBINATIONS = 256

Result = TypeVar("Result")


def readings(
    tree: Tree, path: str, follow: Follow = project_include, flags: CompilerFlags = NO_FLAGS
) -> list[tuple[Guess | None, Source]]:
    """The file with every guess as first made, then each combination of reversals that changes it.

    Fewer reversals come first. Each reading comes with the guess that caused it.
    """
    trials: list[tuple[Guess | None, frozenset[str]]] = [(None, frozenset())]
    sources: list[tuple[Guess | None, Source]] = []
    seen: set[str] = set()
    allowance = Allowance()
    for blamed, reverse in trials:
        source = Preprocessor(tree, follow, flags, reverse, allowance).source(path)
        if not any(source.says_the_same(other) for _, other in sources):
            sources.append((blamed, source))
        # Other trials reverse the guesses that come before the last reversed one.
        turns = [turn for turn, guess in enumerate(source.guesses, 1) if guess.condition in reverse]
        for guess in source.guesses[max(turns, default=0) :]:
            if not guess.is_idle:
                is_new = guess.condition not in seen
                trials.append((guess if is_new else blamed, reverse | {guess.condition}))
            seen.add(guess.condition)
            if len(seen) > MAX_GUESSES:
                raise _too_many(f"{MAX_GUESSES} conditions", guess)
            if len(trials) > MAX_COMBINATIONS:
                raise _too_many(f"{MAX_COMBINATIONS} combinations of conditions", guess)
    return [(guess, replace(source, readings=len(sources))) for guess, source in sources]


def whatever_the_build(
    tree: Tree,
    path: str,
    read: Callable[[Source], Result],
    flags: CompilerFlags = NO_FLAGS,
    meaning: Callable[[Result], object] = lambda result: result,
) -> Result:
    """What `read` makes of the file, provided that no guess changes its `meaning`."""
    for guess, source in readings(tree, path, project_include, flags):
        if guess is None:
            result = read(source)
            continue
        with suppress(InputError):
            if meaning(read(source)) == meaning(result):
                continue
        raise guess.error()
    return result


def _too_many(limit: str, guess: Guess) -> InputError:
    message = f"more than {limit} depend on macros that the build sets"
    return LIMIT_EXCEEDED.error(guess.location, message, help=guess.help)
