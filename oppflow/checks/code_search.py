"""Finding words, calls and lists in C++ code that holds no comments, without parsing it."""

import re
from collections.abc import Iterator

WORD = re.compile(r"\b[A-Za-z_]\w*+")

_CLOSERS = {"(": ")", "{": "}"}
_CALL = re.compile(r"\b(\w++)\s*+\(")
_SEPARATOR = re.compile(r"[(){},]")
_INTEGER = re.compile(r"[\s(]*+(0[xX][0-9a-fA-F]{1,16}|[1-9]\d{0,19}|0)[uUlL]*+[\s)]*+")


def closing(code: str, opening: int) -> int:
    """The offset of the bracket that closes the one at `opening`, or else the end."""
    opener, depth, end = code[opening], 1, opening
    while depth:
        start = end + 1
        if (end := code.find(_CLOSERS[opener], start)) < 0:
            return len(code)
        depth += code.count(opener, start, end) - 1
    return end


def occurrences(code: str, word: str) -> Iterator[int]:
    """Where a word stands, unless it is the end of a longer name."""
    end = 0
    while (start := code.find(word, end)) >= 0:
        end = start + len(word)
        if not f"_{code[start - 1 : start] or ' '}".isidentifier():
            yield start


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


def first_item(text: str) -> str:
    return next(iter(items_of(text)), "")


def integer(text: str) -> int | None:
    """The value of a decimal or hexadecimal literal, which may stand in parentheses."""
    match = _INTEGER.fullmatch(text)
    return int(match[1], 0) if match else None
