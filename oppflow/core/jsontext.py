"""JSON that can say on which line each of its values stands.

Parsing is done at full speed and keeps no positions. They are worked out on request, because only
findings need them.
"""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from oppflow.core.findings import Location
from oppflow.core.patterns import STRING_BODY
from oppflow.core.rules import LIMIT_EXCEEDED, Rule

MAX_DEPTH = 100

Key = str | int


_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_SEPARATOR = re.compile(r"[ \t\r\n]*[,:]?[ \t\r\n]*")
_STRING = re.compile(f'"{STRING_BODY}"?')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_value_at = json.JSONDecoder().raw_decode

_CAUSES = (
    (("//", "/*", "#"), "JSON has no comments"),
    (("'", "“", "”", "‘"), 'JSON strings need plain double quotes (")'),
    (("，", "：", "｛", "｝", "［", "］"), "a full-width punctuation mark"),
    (("\u00a0", "\u3000", "\u200b", "\ufeff"), "an invisible character that is not a plain space"),
    (("<<<<<<<", "=======", ">>>>>>>"), "a merge conflict marker"),
    (("```",), "a Markdown code fence"),
    (("True", "False", "None"), "JSON spells these true, false and null"),
)


class Child(NamedTuple):
    """A member or item, with the offsets at which it and its value start, and its end."""

    key: Key
    start: int
    value: int
    end: int


class JsonDocument:
    """A parsed file. A syntax error is raised as an `InputError` of the rule `invalid`."""

    def __init__(self, text: str, path: str, invalid: Rule) -> None:
        self.text = text
        self.path = path
        self._children: dict[int, list[Child]] = {}
        if _too_deep(text) and _too_deep(_STRING.sub("", text)):
            message = f"nested deeper than the limit of {MAX_DEPTH} levels"
            raise LIMIT_EXCEEDED.error(Location(path, 1), message)
        try:
            self.value: Any = msgspec.json.decode(text.lstrip("\ufeff"))
        except msgspec.DecodeError as error:
            offset, cause = _explain(re.sub("^\ufeff", " ", text), error)
            raise invalid.error(self._at(offset), f"not valid JSON: {cause}") from None

    def locate(self, *keys: Key) -> Location:
        """Where the value at this path stands; if it is absent, its nearest ancestor."""
        return self._at(self.find(*keys).start)

    def find(self, *keys: Key) -> Child:
        start = _skip(_SPACE, self.text, 0)
        found = Child("", start, start, len(self.text.rstrip()))
        for key in keys:
            # The last of repeated members is the one that parsers keep.
            child = next((c for c in reversed(self.children(found)) if c.key == key), None)
            if child is None:
                break
            found = child
        return found

    def children(self, parent: Child) -> list[Child]:
        if parent.value not in self._children:
            self._children[parent.value] = list(self._scan(parent.value))
        return self._children[parent.value]

    def repeated_members(self) -> Iterator[tuple[tuple[Key, ...], Location, Location]]:
        """Each member named twice in one object: its path, the repeat, and the first."""
        # Parsing drops a repeated member with its quotes, so equal counts rule out a repeat.
        quotes = msgspec.json.encode(self.value).count(b'"')
        if quotes != self.text.count('"') or "\\u0022" in self.text:
            yield from self._repeats(self.find(), ())

    def _repeats(
        self, parent: Child, path: tuple[Key, ...]
    ) -> Iterator[tuple[tuple[Key, ...], Location, Location]]:
        seen: dict[Key, Child] = {}
        for child in self._scan(parent.value):
            first = seen.setdefault(child.key, child)
            if first is not child:
                yield (*path, child.key), self._at(child.start), self._at(first.start)
            yield from self._repeats(child, (*path, child.key))

    def _scan(self, offset: int) -> Iterator[Child]:
        text = self.text
        if text[offset] not in "[{":
            return
        is_object = text[offset] == "{"
        offset = _skip(_SPACE, text, offset + 1)
        index = 0
        while text[offset] not in "]}":
            key, start = index, offset
            if is_object:
                key, offset = _value_at(text, offset)
                offset = _skip(_SEPARATOR, text, offset)
            end = _value_at(text, offset)[1]
            yield Child(key, start, offset, end)
            offset = _skip(_SEPARATOR, text, end)
            index += 1

    def _at(self, offset: int) -> Location:
        return Location(self.path, self.text.count("\n", 0, offset) + 1)


def error_keys(place: str) -> tuple[Key, ...]:
    """The keys in a path of msgspec's errors, such as `$.vendors[0].name`."""
    return tuple(name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", place))


def wrong_type(
    error: msgspec.ValidationError, document: JsonDocument, *within: str
) -> tuple[Location, str]:
    """Where a value does not fit its model, and why. `within` leads to the value that was read."""
    fault, _, place = str(error).replace("`", "").partition(" - at $")

    fault = fault[0].lower() + fault[1:].replace(" | ", " or ")
    message = f"{place.removeprefix('.') or 'the entry'} has the wrong type: {fault}"
    return document.locate(*within, *error_keys(place)), message


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _too_deep(text: str) -> bool:
    steps = text.encode().translate(_STEPS, _NOT_BRACKETS)
    return steps.count(1) > MAX_DEPTH and max(accumulate(memoryview(steps).cast("b"))) > MAX_DEPTH


def _explain(text: str, error: msgspec.DecodeError) -> tuple[int, str]:
    """The offset of a syntax error, and its cause in a user's words."""
    if not text.strip():
        return 0, "the file is empty"
    try:
        json.loads(text)
    except json.JSONDecodeError as located:
        offset, rest = located.pos, text[located.pos :]
        if not rest.strip():
            return len(text.rstrip()), "the file ends too early"
        for starts, cause in _CAUSES:
            if rest.startswith(starts):
                return offset, cause
        before = text[:offset].rstrip()
        if rest[0] in "]}" and before.endswith(","):
            return len(before), "a trailing comma"
        return offset, located.msg[0].lower() + located.msg[1:].removesuffix(" at").removesuffix(
            " starting"
        )
    except ValueError:
        return 0, "a number with too many digits"
    # Python's own parser lets NaN, Infinity and lone surrogates through.
    detail, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
    return int(byte.rstrip(")") or 0), detail
