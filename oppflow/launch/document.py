"""A JSON file of kernel metadata, from which values are taken by type."""

import re
from collections.abc import Collection, Sized
from itertools import islice
from typing import Any, TypeVar

import msgspec

from oppflow.core.findings import InputError, Location, did_you_mean, quoted
from oppflow.core.jsontext import JsonDocument, Key
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.launch.model import Dimension
from oppflow.launch.rules import BAD_METADATA

MAX_CHARACTERS = 1 << 20
MAX_ITEMS = 64
"""Of variables, loops, symbols, terms of an `expr`, dimensions, and factors of a dimension."""
MAX_DIGITS = 18
"""So that every constant fits in 64 bits."""

T = TypeVar("T")

_NUMBER = re.compile(rf"[0-9]{{1,{MAX_DIGITS}}}")
_SYMBOL = re.compile(r"[^\W\d]\w*")
_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


class Metadata(JsonDocument):
    """Every method raises `InputError`, located at the value that it was asked for."""

    def __init__(self, text: str, path: str) -> None:
        if len(text) > MAX_CHARACTERS:
            message = f"longer than the limit of {MAX_CHARACTERS:,} characters"
            raise LIMIT_EXCEEDED.error(Location(path), message)
        super().__init__(text, path, BAD_METADATA)
        if not isinstance(self.value, dict):
            raise self.fault("the file must hold a JSON object")
        repeats = list(islice(self.repeated_members(), MAX_ITEMS + 1))
        self.limit(repeats, "repeated keys")
        self._repeated = {keys: (again, first) for keys, again, first in repeats}

    def get(self, kind: type[T], *keys: Key, absent: T | None = None) -> T:
        """The value at a path whose ancestors have been read already."""
        value = self.peek(*keys)
        if keys in self._repeated:
            again, first = self._repeated[keys]
            raise InputError(BAD_METADATA.at(again, f"{_shown(keys)} is repeated", see=first))
        if value is None:
            if absent is None:
                raise self.fault(f"{_shown(keys)} is missing", *keys)
            return absent
        if type(value) is not kind:
            written = msgspec.json.encode(value).decode()
            message = f"{_shown(keys)} must be {_KINDS[kind]}, not {quoted(written, 40)[1:-1]}"
            raise self.fault(message, *keys)
        if isinstance(value, int) and abs(value) >= 10**MAX_DIGITS:
            raise self.too_many(MAX_DIGITS, "digits", *keys)
        return value

    def peek(self, *keys: Key) -> Any:
        value = self.value
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else value[key]
        return value

    def dimension(self, symbols: Collection[str] | None, *keys: Key) -> Dimension:
        """A product of numbers and of `symbols`. With None for those, any name is a symbol."""
        text = str(self.get(int if type(self.peek(*keys)) is int else str, *keys))
        parts = text.split("*", MAX_ITEMS)
        self.limit(parts, "factors", *keys)
        factors: list[int | str] = []
        for part in map(str.strip, parts):
            if _NUMBER.fullmatch(part) and int(part) > 0:
                factors.append(int(part))
            elif not _SYMBOL.fullmatch(part):
                message = f"{quoted(text)} is not a product of positive numbers and symbols"
                raise self.fault(message, *keys)
            elif symbols is None or part in symbols:
                factors.append(part)
            else:
                message = f"the symbol {quoted(part)} is not in hostShapes"
                raise self.fault(message, *keys, help=did_you_mean(part, symbols))
        return tuple(factors)

    def limit(self, items: Sized, what: str, *keys: Key) -> None:
        if len(items) > MAX_ITEMS:
            raise self.too_many(MAX_ITEMS, what, *keys)

    def too_many(self, maximum: int, what: str, *keys: Key) -> InputError:
        return LIMIT_EXCEEDED.error(self.locate(*keys), f"more than the limit of {maximum} {what}")

    def fault(self, message: str, *keys: Key, help: str = "") -> InputError:
        return BAD_METADATA.error(self.locate(*keys), message, help=help)


def _shown(keys: tuple[Key, ...]) -> str:
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return quoted(path[1:])
