"""Quick looks at C++ files, without preprocessing them: the `#if` branches around their lines.

A kernel is compiled many times, with macros that only the build knows, so it has no one reading.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from oppflow.core.findings import InputError, Location
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.socs import ARCHITECTURES, Soc
from oppflow.cpp.lexer import Passage, passages, split
from oppflow.cpp.preprocess.conditions import DEFINED, TESTS, holds

_CORE_MACRO = re.compile(r"__DAV_([CM]\d{3})_\w*_")

MAX_KERNEL_CONDITIONS = 200
"""The `#if` and `#elif` lines that one line depends on."""


class Branch(Struct, frozen=True, gc=False):
    """One arm of an `#if`: the last of `conditions` holds, and the earlier ones do not."""

    start: Location
    conditions: tuple[str, ...]

    def is_taken(self, soc: Soc | None) -> bool | None:
        *earlier, own = (decide(condition, soc) for condition in self.conditions)
        if own is False or True in earlier:
            return False
        return None if own is None or None in earlier else True


def branched_passages(text: str, path: str) -> Iterator[tuple[Passage, tuple[Branch, ...]]]:
    """Each passage of a file, with the branches around it."""
    branches: tuple[Branch, ...] = ()
    parts = list(passages(text))
    for index, part in enumerate(parts):
        where = Location(path, part.line)
        keyword, rest = part.command() if part.is_directive else ("", "")
        if keyword in ("if", "ifdef", "ifndef"):
            following = [after.command() for after in parts[index + 1 : index + 2]]
            is_guard = keyword == "ifndef" and following == [("define", rest)]
            branches += (Branch(where, ("1" if is_guard else TESTS[keyword].format(rest),)),)
        elif keyword in ("elif", "else") and branches:
            conditions = (*branches[-1].conditions, TESTS[keyword].format(rest))
            branches = (*branches[:-1], Branch(branches[-1].start, conditions))
        elif keyword == "endif":
            branches = branches[:-1]
        else:
            yield part, branches
        if keyword in TESTS and sum(len(b.conditions) for b in branches) > MAX_KERNEL_CONDITIONS:
            message = f"this line depends on more than {MAX_KERNEL_CONDITIONS} conditions"
            raise LIMIT_EXCEEDED.error(where, message)


def undecided(branches: tuple[Branch, ...], soc: Soc | None) -> tuple[Branch, ...] | None:
    """None if the SoC rules one of them out."""
    verdicts = {branch: branch.is_taken(soc) for branch in branches}
    if False in verdicts.values():
        return None
    return tuple(branch for branch, verdict in verdicts.items() if verdict is None)


@lru_cache(maxsize=4096)
def decide(condition: str, soc: Soc | None) -> bool | None:
    """The value of a kernel's `#if`; None unless the SoC alone settles it."""
    known, core = _macros(soc), ARCHITECTURES[soc].core if soc in ARCHITECTURES else ""

    def answer(defined: re.Match[str]) -> str:
        name = defined[1] or defined[2]
        if core and (macro := _CORE_MACRO.fullmatch(name)) and macro[1] != core:
            return " 0 "
        return " 1 " if name in known else f" {name} "

    texts = [known.get(text, text) for text in split(DEFINED.sub(answer, condition), 0)[0]]
    try:
        value, unknown = holds(texts, Location(""))
    except InputError:
        return None
    return None if unknown else value


def _macros(soc: Soc | None) -> dict[str, str]:
    if not (chip := ARCHITECTURES.get(soc)):
        return {}
    macros = {"__NPU_ARCH__": str(chip.npu_arch), "__CCE_AICORE__": chip.core[1:]}
    if chip.core == "C310":
        macros["__DAV_C310__"] = "1"
    return {name: value for name, value in macros.items() if value}
