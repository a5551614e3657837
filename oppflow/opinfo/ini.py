"""The reader of op-info ini files.

An op is read line by line, unless it is tidy: nothing but `group.field=value` lines, with each
group in one piece. Generated files are tidy throughout and large, so those are read group by group.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.reading import (
    DUPLICATE_KEY,
    SYNTAX,
    Content,
    Declaration,
    Fields,
    check_size,
    shared,
)

INLINE_COMMENT = Rule(
    "inline-comment",
    Severity.WARNING,
    finds="A `#` or `;` comment after a value in an op-info ini.",
    why="oppflow leaves the comment out, but CANN's own scripts take it as part of the value.",
    fix="remove the comment",
)

# A mistyped bracket still opens an op, or its keys would be added to the op above.
_OP_START = re.compile(r"\n[^\S\n]*+(?=[\[［【])")
_HEADER = re.compile(r"\[([^\[\]]++)\]\s*+(?:[#;].*)?")
_KEY = re.compile(r"(?!//)([^\s.]++)\.([^\s.]++)")
_COMMENT = re.compile(r"\s[#;]")
_WORD = re.compile(r"\w+")
_FREE_TEXT_FIELDS = ("defaultValue", "initValue")

# Adjacent lines of one group: their text, the prefix that they share, and the group's name.
_RUN = re.compile(r"((\n(\w++)\.).*+(?:\2.*+)*)", re.ASCII)
# The value is printable ASCII, with no "#" or ";" in it and no space around it.
_TIDY_FIELD = re.compile(r'\n(\w++)=(?! )([ !"$-:<-~]*+)(?<! )$', re.ASCII | re.MULTILINE)

# Key, group, field, value, and a fault. A line that sets nothing has an empty key.
_Line = tuple[str, str, str, str, tuple[Rule, str] | None]


def read_ini(text: str, path: str) -> Iterator[Declaration | Finding]:
    """Each op in turn, and any finding that belongs to no op."""
    # Files joined with `cat` keep their byte-order marks.
    sections = _sections("\n" + text.replace("\n\ufeff", "\n"), path)
    yield from _read_preamble(*next(sections))
    for where, section in sections:
        content = _tidy_content(section)
        yield _place(content, where, section) if content else _read_op(where, section)


def _sections(text: str, path: str) -> Iterator[tuple[Location, str]]:
    """The text above the first op, whose first line is numbered 0, then the text of each op."""
    start, number = 0, 0
    while start < len(text):
        match = _OP_START.search(text, start)
        end, following = match.span() if match else (len(text), len(text))
        where, height = Location(path, number), text.count("\n", start, end) + 1
        check_size(where, height, end - start)
        yield where, text[start:end].rstrip()
        start, number = following, number + height


def _read_preamble(where: Location, text: str) -> Iterator[Finding]:
    """One finding at most: when a header is lost, every key below it is stray."""
    for number, (key, _, _, _, fault) in enumerate(map(_parse, text.split("\n"))):
        if key:
            yield SYNTAX.at(Location(where.path, number), f"{quoted(key)} is above the first op")
            return
        if fault:
            yield SYNTAX.at(Location(where.path, number), fault[1])
            return


@lru_cache(maxsize=1 << 12)
def _tidy_content(section: str) -> Content | None:
    name = _op_name(section.partition("\n")[0])
    groups = {
        group: _tidy_fields(run.replace(prefix, "\n"))
        for run, prefix, group in _RUN.findall(section)
    }
    # Any line that is untidy, or that repeats a key or a group, is missing from the sum.
    is_tidy = name and sum(map(len, groups.values())) == section.count("\n")
    return Content(name, groups, tuple(groups)) if is_tidy else None


@lru_cache(maxsize=1 << 15)
def _tidy_fields(text: str) -> Fields:
    return Fields(_TIDY_FIELD.findall(text))


def _place(tidy: Content, where: Location, section: str) -> Declaration:
    starts = accumulate(map(len, tidy.groups.values()), initial=where.line + 1)
    lines = dict(zip(tidy.groups, starts, strict=False))
    return Declaration(tidy, where, lines, lambda: _read_op(where, section).find_lines())


def _read_op(where: Location, section: str) -> Declaration:
    groups: dict[str, dict[str, str]] = {}
    lines: dict[str, int] = {}
    starts: dict[str, int] = {}
    order: list[str] = []
    findings = []
    unread = []

    header, *body = section.split("\n")
    if not (name := _op_name(header)):
        name = word[0] if (word := _WORD.search(header)) else "Unnamed"
        findings.append(
            SYNTAX.at(where, f"cannot read {quoted(header)}: a header is [OpType]", subject=header)
        )
        unread.append(header)

    for number, line in enumerate(body, where.line + 1):
        key, group, field, value, fault = _parse(line)
        if fault:
            rule, message = fault
            findings.append(
                rule.at(Location(where.path, number), message, subject=key or line.strip())
            )
            if rule is SYNTAX:
                unread.append(line)
        if not key:
            continue
        if key in lines:
            repeat, first = Location(where.path, number), Location(where.path, lines[key])
            message = f"{quoted(key)} is set twice"
            findings.append(DUPLICATE_KEY.at(repeat, message, subject=key, see=first))
        if not order or order[-1] != group:
            order.append(group)
            starts.setdefault(group, number)
        groups.setdefault(group, {})[field] = value
        lines[key] = number

    content = Content(name, {group: shared(fields) for group, fields in groups.items()}, order)
    words = frozenset(_WORD.findall(" ".join(unread))) if unread else None
    return Declaration(content, where, starts, lambda: starts | lines, findings, words)


def _op_name(header: str) -> str:
    """Empty if the header is malformed."""
    match = _HEADER.fullmatch(header)
    return match[1].strip() if match else ""


@lru_cache(maxsize=1 << 15)
def _parse(line: str) -> _Line:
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
