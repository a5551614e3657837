"""The reader of op-info JSON: installed files, and the CPU ops that ops-* repositories check in."""

import json
from collections.abc import Iterator
from functools import partial

from oppflow.core.findings import Finding, InputError, Location, quoted
from oppflow.core.jsontext import Child, JsonDocument
from oppflow.opinfo.model import Op
from oppflow.opinfo.reading import DUPLICATE_KEY, SYNTAX, Declaration, check_size

_SHAPE = 'write {"OpType": {"group": {"field": "value"}}}, with every value in quotes'


class _Members(list[tuple[str, object]]):
    """A JSON object with its repeated names, which a dict would drop."""


_members_at = json.JSONDecoder(object_pairs_hook=_Members).raw_decode


def read_json(text: str, path: str, soc: str | None) -> Iterator[Declaration | Finding]:
    """Each op in turn, and any finding that belongs to no op."""
    try:
        document = JsonDocument(text, path, SYNTAX)
    except InputError as error:
        finding = error.finding
        if finding.rule != SYNTAX.name:
            raise
        raise SYNTAX.error(finding.location, finding.message, help=_SHAPE) from None
    if not isinstance(document.value, dict):
        yield SYNTAX.at(document.locate(), "the file is not a JSON object", help=_SHAPE)
        return
    for child, line in _children(document, document.find(), document.locate().line):
        yield _read_op(document, child, Location(path, line), soc)


def _read_op(document: JsonDocument, child: Child, where: Location, soc: str | None) -> Declaration:
    name = str(child.key)
    members, end = _members_at(document.text, child.value)
    # Counting keys, not line ends, holds a minified file to the same limit.
    check_size(where, document.text.count('":', child.value, end), end - child.value)
    groups: dict[str, dict[str, str]] = {}
    op = Op(name, soc, where, groups, {})
    if not isinstance(members, _Members):
        finding = SYNTAX.at(where, f"{quoted(name)} is not an object", help=_SHAPE)
        return Declaration(op, [finding], unread_words=frozenset())

    is_sound = True
    unread: list[str] = []
    for group, fields in members:
        if not isinstance(fields, _Members):
            unread.append(group)
            continue
        texts = {field: value for field, value in fields if isinstance(value, str)}
        if len(texts) < len(fields) or group in groups:
            is_sound = False
            unread += [word for field, _ in fields if field not in texts for word in (group, field)]
        groups[group] = texts
    findings = [] if is_sound and not unread else list(_faults(document, child, where))
    words = frozenset(unread) if unread else None
    find_lines = partial(_lines, document, child, where.line)
    return Declaration(op, findings, unread_words=words, find_lines=find_lines)


def _faults(document: JsonDocument, op: Child, where: Location) -> Iterator[Finding]:
    seen: dict[str, Location] = {}
    for key, child, line, is_group in _keys(document, op, where.line):
        place = Location(where.path, line)
        opening, expected = ("{", "an object") if is_group else ('"', "a string")
        if document.text[child.value] != opening:
            yield SYNTAX.at(place, f"{quoted(key)} is not {expected}", help=_SHAPE)
        elif key in seen:
            yield DUPLICATE_KEY.at(place, f"{quoted(key)} is set twice", see=seen[key])
        seen[key] = place


def _lines(document: JsonDocument, op: Child, line: int) -> dict[str, int]:
    return {key: line for key, _, line, _ in _keys(document, op, line)}


def _keys(document: JsonDocument, op: Child, line: int) -> Iterator[tuple[str, Child, int, bool]]:
    """Each `group` and `group.field` of an op, with its line and whether it is a group."""
    for group, group_line in _children(document, op, line):
        yield str(group.key), group, group_line, True
        for field, field_line in _children(document, group, group_line):
            yield f"{group.key}.{field.key}", field, field_line, False


def _children(document: JsonDocument, parent: Child, line: int) -> Iterator[tuple[Child, int]]:
    """The members of an object that starts on `line`, each with its own line."""
    offset = parent.start
    for child in document.children(parent) if document.text[parent.value] == "{" else ():
        line += document.text.count("\n", offset, child.start)
        offset = child.start
        yield child, line
