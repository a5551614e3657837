"""`vendors/config.ini`: the order in which the runtime loads an OPP root's vendors."""

import os
import re

from msgspec import Struct

from oppflow.core.files import read_bytes
from oppflow.core.findings import Finding, InputError, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.text import decode
from oppflow.vendors.naming import is_vendor_name

PRIORITY_EMPTY = Rule(
    "load-priority-empty",
    Severity.ERROR,
    finds="A `config.ini` whose `load_priority` is absent or names no vendor.",
    why="The runtime fails on an empty list, and loads none of the installed vendors.",
    fix="write load_priority=NAME,NAME on the first line",
)
PRIORITY_MISPLACED = Rule(
    "load-priority-misplaced",
    Severity.ERROR,
    finds="A `load_priority` that is not on the first line of `config.ini`.",
    why="The runtime reads the first line only, whatever it says.",
    fix="move the setting to the first line",
)
PRIORITY_FORM = Rule(
    "load-priority-form",
    Severity.WARNING,
    finds="A `load_priority` with spaces before `=`, a comment, a byte-order mark, CRLF, "
    "an impossible name, or empty or repeated items.",
    why="CANN's readers of this file disagree on anything but the plain form.",
    fix="write exactly load_priority=NAME,NAME",
)

_SETTING = re.compile(r"^[ \t]*load_priority[ \t]*=(.*)\n?", re.MULTILINE | re.IGNORECASE)


class Priority(Struct, frozen=True):
    names: list[str]
    location: Location
    findings: list[Finding]
    other_lines: str = ""


def read_priority(path: str) -> Priority | None:
    """The list as its writer meant it, and what the runtime would misread; None without a file."""
    if not os.path.lexists(path):
        return None
    try:
        data = read_bytes(path)
        text = decode(data, path)
    except InputError as error:
        return Priority([], Location(path), [error.finding])
    setting = _SETTING.search(text)
    line = text.count("\n", 0, setting.start()) + 1 if setting else 1
    where = Location(path, line)
    written = re.split("[#;]", setting[1])[0].split(",") if setting else []
    names = list(dict.fromkeys(filter(is_vendor_name, map(str.strip, written))))
    plain = "load_priority=" + ",".join(names)

    findings = []
    if not names:
        findings.append(PRIORITY_EMPTY.at(where, "load_priority names no vendor"))
    elif line > 1:
        findings.append(PRIORITY_MISPLACED.at(where, "load_priority is not on the first line"))
    elif data.partition(b"\n")[0] != plain.encode():
        findings.append(PRIORITY_FORM.at(where, f"not saved exactly as {quoted(plain)}"))
    return Priority(names, where, findings, _SETTING.sub("", text))


def priority_bytes(names: list[str], other_lines: str = "") -> bytes:
    return f"load_priority={','.join(names)}\n{other_lines}".encode()
