"""The reader of op-info ini files."""

import re
from collections.abc import Iterator
from functools import lru_cache

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.model import Op
from oppflow.opinfo.reading import DUPLICATE_KEY, SYNTAX, Declaration, check_size

INLINE_COMMENT = Rule(
    "inline-comment",
    Severity.WARNING,
    finds="A `#` or `;` comment after a value in an op-info ini.",
    why="oppflow leaves the comment out, but CANN's own scripts take it as part of the value.",
    fix="remove the comment",
)

# A mistyped bracket still opens an op, or its keys would be blamed on the op above.
_OP_START = re.compile(r"\n[^\S\n]*+(?=[\[［【])")
_HEADER = re.compile(r"\[([^\[\]]++)\]\s*+(?:[#;].*)?")
_KEY = re.compile(r"(?!//)([^\s.]++)\.([^\s.]++)")
_COMMENT = re.compile(r"\s[#;]")
_WORD = re.compile(r"\w+")
_FREE_TEXT_FIELDS = ("defaultValue", "initValue")

# Key, group, field, value, and a fault. A line that sets nothing has an empty key.
_Line = tuple[str, str, str, str, tuple[Rule, str] | None]


def read_ini(text: str, path: str, soc: str | None) -> Iterator[Declaration | Finding]:
    """Each op in turn, and any finding that belongs to no op."""
    # Files joined with `cat` keep their byte-order marks.
    sections = _sections("\n" + text.replace("\n\ufeff", "\n"), path)
    yield from _read_preamble(*next(sections))
    for where, lines in sections:
        yield _read_op(where, lines, soc)


def _sections(text: str, path: str) -> Iterator[tuple[Location, list[str]]]:
    """The lines above the first op, counted from 0, then the lines of each op."""
    start, number = 0, 0
    while start < len(text):
        match = _OP_START.search(text, start)
        end, following = match.span() if match else (len(text), len(text))
        where = Location(path, number)
        check_size(where, text.count("\n", start, end), end - start)
        lines = text[start:end].split("\n")
        yield where, lines
        start, number = following, number + len(lines)


def _read_preamble(where: Location, lines: list[str]) -> Iterator[Finding]:
    """One finding at most: when a header is lost, every key below it is stray."""
    for number, (key, _, _, _, fault) in enumerate(map(_parse, lines)):
        if key:
            yield SYNTAX.at(Location(where.path, number), f"{quoted(key)} is above the first op")
            return
        if fault:
            yield SYNTAX.at(Location(where.path, number), fault[1])
            return


def _read_op(where: Location, section: list[str], soc: str | None) -> Declaration:
    groups: dict[str, dict[str, str]] = {}
    lines: dict[str, int] = {}
    findings = []
    unread = []

    header = section[0].rstrip()
    match = _HEADER.fullmatch(header)
    name = match[1].strip() if match else ""
    if not name:
        name = next(_WORD.finditer(header), [header])[0]
        findings.append(
            SYNTAX.at(where, f"the header {quoted(header)} is not of the form [OpType]")
        )
        unread.append(header)

    parsed = map(_parse, section[1:])
    for number, (key, group, field, value, fault) in enumerate(parsed, where.line + 1):
        if fault:
            rule, message = fault
            findings.append(rule.at(Location(where.path, number), message))
            if not key:
                unread.append(section[number - where.line])
        if not key:
            continue
        if group not in groups:
            groups[group] = {}
            lines[group] = number
        elif key in lines:
            repeat, first = Location(where.path, number), Location(where.path, lines[key])
            findings.append(DUPLICATE_KEY.at(repeat, f"{quoted(key)} is set twice", see=first))
        groups[group][field] = value
        lines[key] = number

    words = frozenset(_WORD.findall(" ".join(unread))) if unread else None
    return Declaration(Op(name, soc, where, groups, lines), findings, words)


@lru_cache(maxsize=1 << 15)
def _parse(line: str) -> _Line:
    """Nine lines in ten of a real file repeat an earlier one."""
    line = line.strip()
    if not line or line[0] in "#;":
        return "", "", "", "", None
    key, equals, value = line.partition("=")
    match = _KEY.fullmatch(key.rstrip())
    if not (match and equals):
        return "", "", "", "", (SYNTAX, f"cannot read {quoted(line)}: {_cause(key, equals)}")
    key, (group, field), fault = match[0], match.groups(), None
    if (comment := _COMMENT.search(value)) and field not in _FREE_TEXT_FIELDS:
        value = value[: comment.start()]
        fault = INLINE_COMMENT, f"a comment follows the value of {quoted(key)}"
    return key, group, field, value.strip(), fault


def _cause(key: str, equals: str) -> str:
    """Why a line is not `group.field=value`, given its text up to the first "="."""
    if key.startswith(("//", "/*")):
        return 'a comment starts with "#" or ";"'
    if (key + equals).startswith(("<<<<<<<", ">>>>>>>")):
        return "it is a merge conflict marker"
    if mark := re.search("[＝．。：＃；]", key):
        return f'"{mark[0]}" is a full-width punctuation mark'
    if ":" in key:
        return 'key and value are separated by "=", not ":"'
    if not equals:
        return 'it has no "=", and a value cannot continue from the line above'
    if key.count(".") != 1:
        return "a key has exactly one dot, as in input0.name"
    return "a key has a name on each side of its dot, and no spaces"
