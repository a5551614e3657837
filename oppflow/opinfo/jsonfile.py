"""The reader of op-info JSON: installed files, and the CPU ops that ops-* repositories check in."""

import json
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location, quoted
from oppflow.core.jsontext import Child, JsonDocument, Key
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.opinfo.reading import (
    DUPLICATE_KEY,
    SYNTAX,
    Content,
    Declaration,
    Fields,
    check_size,
    shared,
)

MAX_MARKS = 4_000_000
"""Quotes and opening brackets, which predict the memory that parsing takes."""

_SHAPE = 'write {"OpType": {"group": {"field": "value"}}}, with every value in quotes'

# Objects come as tuples of pairs, because a dict would hide a repeated name.
_members_at = json.JSONDecoder(object_pairs_hook=tuple).raw_decode


def read_json(text: str, path: str) -> Iterator[Declaration | Finding]:
    """Each op in turn, and any finding that belongs to no op."""
    if sum(map(text.count, '"[{')) > MAX_MARKS:
        message = f"more quotes and brackets than the limit of {MAX_MARKS:,}"
        raise LIMIT_EXCEEDED.error(Location(path), message)
    try:
        document = JsonDocument(text, path, SYNTAX)
    except InputError as error:
        if error.finding.rule != SYNTAX.name:
            raise
        # The rule's own advice is about ini files.
        yield replace(error.finding, help="correct the JSON")
        return
    if not isinstance(document.value, dict):
        yield SYNTAX.at(document.locate(), "the file is not a JSON object", help=_SHAPE)
        return
    for child, line in _children(document, document.find(), document.locate().line):
        yield _read_op(document, child, Location(path, line))


def _read_op(document: JsonDocument, op: Child, where: Location) -> Declaration:
    name = str(op.key)
    members, end = _members_at(document.text, op.value)
    # Counting keys, not line ends, holds a minified file to the same limit.
    check_size(where, document.text.count(":", op.value, end), end - op.value)
    find_lines = partial(_lines, document, op, where.line)
    if not isinstance(members, tuple):
        finding = SYNTAX.at(where, f"{quoted(name)} is not an object", help=_SHAPE)
        return Declaration(Content(name, {}), where, {}, find_lines, [finding], frozenset())

    groups: dict[str, Fields] = {}
    unread: list[str] = []
    is_suspect = False
    for group, pairs in members:
        if not isinstance(pairs, tuple):
            unread.append(group)
            continue
        fields = {field: value for field, value in pairs if isinstance(value, str)}
        if len(fields) < len(pairs) or group in groups:
            is_suspect = True
            unread += [word for field, _ in pairs if field not in fields for word in (group, field)]
        groups[group] = shared(fields)
    findings = list(_faults(document, op, where)) if is_suspect or unread else []
    words = frozenset(unread) if unread else None
    return Declaration(Content(name, groups), where, {}, find_lines, findings, words)


def _faults(
    document: JsonDocument, parent: Child, where: Location, group: str | None = None
) -> Iterator[Finding]:
    """Members of the wrong type or with a repeated name, in an op or in one of its groups."""
    opening, expected = ("{", "an object") if group is None else ('"', "a string")
    seen: dict[Key, Location] = {}
    for child, line in _children(document, parent, where.line):
        place = Location(where.path, line)
        key = str(child.key) if group is None else f"{group}.{child.key}"
        if child.key in seen:
            message = f"{quoted(key)} is set twice"
            yield DUPLICATE_KEY.at(place, message, subject=key, see=seen[child.key])
        seen[child.key] = place
        if document.text[child.value] != opening:
            yield SYNTAX.at(place, f"{quoted(key)} is not {expected}", subject=key, help=_SHAPE)
        elif group is None:
            yield from _faults(document, child, place, str(child.key))


def _lines(document: JsonDocument, op: Child, line: int) -> dict[str, int]:
    lines = {}
    for group, group_line in _children(document, op, line):
        lines[str(group.key)] = group_line
        for field, field_line in _children(document, group, group_line):
            lines[f"{group.key}.{field.key}"] = field_line
    return lines


def _children(document: JsonDocument, parent: Child, line: int) -> Iterator[tuple[Child, int]]:
    """The members of an object that starts on `line`, each with its own line."""
    offset = parent.start
    for child in document.children(parent) if document.text[parent.value] == "{" else ():
        line += document.text.count("\n", offset, child.start)
        offset = child.start
        yield child, line
