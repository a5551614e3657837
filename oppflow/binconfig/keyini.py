"""`*_simplified_key.ini`: the key mode that an op's kernels are compiled with."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from oppflow.binconfig.faults import abridged
from oppflow.binconfig.keymode import KeyMode
from oppflow.core.findings import Finding, Location, Severity, did_you_mean, quoted
from oppflow.core.rules import LIMIT_EXCEEDED, Rule
from oppflow.core.socs import Soc, looks_like_soc
from oppflow.core.text import decode_exactly, with_lf

MAX_LINES = 10_000

SYNTAX = Rule(
    "key-ini-syntax",
    Severity.ERROR,
    finds="In a key ini, a line that is no section, setting or comment; a setting outside any "
    "section; no section at all; or a repeated section or setting.",
    why="The build picks the mode out with a text search, and then gets none or several.",
    fix="write one [OpType] line, then default=0, 1 or None; start comments with ; or #",
)
BAD_MODE = Rule(
    "key-ini-bad-mode",
    Severity.ERROR,
    finds="A key mode other than `0`, `1` or `None`.",
    why="Everything after the `=` goes to the kernel compiler as it stands, comments included.",
    fix="write 0, 1 or None, with nothing after it",
)
UNKNOWN_KEY = Rule(
    "key-ini-unknown-key",
    Severity.WARNING,
    finds="A setting in a key ini that is neither `default` nor a SoC.",
    why="The build ignores it, and uses mode 0 unless `default` is set.",
    fix='name it "default"',
)
SOC_OVERRIDE = Rule(
    "key-ini-soc-override",
    Severity.WARNING,
    finds="A key ini whose setting for the SoC of its own folder differs from `default`.",
    why="The build reads only `default`, whatever the comments in these files say.",
    fix='set "default" to the mode that this SoC needs',
)
SECTION_MISMATCH = Rule(
    "key-ini-section-mismatch",
    Severity.WARNING,
    finds="A key ini with no section named exactly as the op type, case included.",
    why="The build finds no setting and uses mode 0.",
    fix="name the section after the op type",
)
CRLF = Rule(
    "key-ini-crlf",
    Severity.INFO,
    finds="A key ini with CRLF line endings.",
    why="The build converts the file in place, and stops if `dos2unix` is not installed.",
    fix="save it with LF line endings",
)

MODES = ("0", "1", "None")
_HEADER = re.compile(r"\[([^\[\]]+)\]\s*(?:[;#].*)?")


class KeySection(Struct, frozen=True):
    location: Location
    modes: dict[str, KeyMode]

    @property
    def default(self) -> KeyMode:
        return self.modes.get("default", KeyMode())


class KeyIni(Struct, frozen=True):
    path: str
    sections: dict[str, KeySection]
    has_crlf: bool
    syntax_errors: list[Finding]
    """As yet without op and SoC."""


def read_key_ini(data: bytes, path: str) -> KeyIni:
    text, _ = decode_exactly(data, path)
    lines = with_lf(text).split("\n", MAX_LINES)
    if len(lines) > MAX_LINES:
        raise LIMIT_EXCEEDED.error(Location(path), f"longer than the limit of {MAX_LINES:,} lines")
    ini = KeyIni(path, {}, "\r\n" in text, [])
    section = None

    def refuse(where: Location, subject: str, message: str, see: Location | None = None) -> None:
        ini.syntax_errors.append(SYNTAX.at(where, message, subject=subject, see=see))

    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith((";", "#")):
            continue
        where = Location(path, number)
        key, equals, value = map(str.strip, line.partition("="))
        if header := _HEADER.fullmatch(line):
            section = KeySection(where, {})
            if (first := ini.sections.setdefault(header[1], section)) is not section:
                message = f"the section {quoted(header[1])} is repeated"
                refuse(where, header[1], message, first.location)
        elif not (key and equals):
            refuse(where, line, f"{quoted(line)} is not a [section], a key=value or a comment")
        elif section is None:
            # After a broken header, that is the one fault.
            if not ini.syntax_errors:
                refuse(where, key, f"{quoted(key)} is outside any section")
        elif key in section.modes:
            refuse(where, key, f"{quoted(key)} is set twice", section.modes[key].location)
        else:
            section.modes[key] = KeyMode(value, where)
    if not ini.sections and not ini.syntax_errors:
        refuse(Location(path, 1), "", "there is no [OpType] section")
    return ini


def check_key_ini(
    ini: KeyIni, op: str | None, named_at: Location | None, soc: Soc | None
) -> Iterator[Finding]:
    """`op` is the op that the file is meant for, according to the place `named_at`."""
    for finding in ini.syntax_errors:
        yield replace(finding, op=op, soc=soc)
    if ini.has_crlf:
        yield CRLF.at(Location(ini.path, 1), "the line endings are CRLF", op=op, soc=soc)
    if op and op not in ini.sections and not ini.syntax_errors:
        found = abridged([quoted(name) for name in ini.sections])
        message = f"the op type is {quoted(op)}, but the settings are for {found}"
        where = next(iter(ini.sections.values())).location
        yield SECTION_MISMATCH.at(where, message, op=op, soc=soc, see=named_at)
    for section in ini.sections.values():
        yield from _check_section(section, op, soc)


def _check_section(section: KeySection, op: str | None, soc: Soc | None) -> Iterator[Finding]:
    default = section.default
    for key, mode in section.modes.items():
        where = mode.location or section.location
        if key not in ("default", soc) and not looks_like_soc(key):
            advice = did_you_mean(key, ["default", *filter(None, [soc])])
            message = f"unknown key {quoted(key)}"
            yield UNKNOWN_KEY.at(where, message, op=op, soc=soc, subject=key, help=advice)
        elif mode.value not in MODES:
            message = f"the mode of {quoted(key)} is {quoted(mode.value)}, not 0, 1 or None"
            yield BAD_MODE.at(where, message, op=op, soc=soc, subject=key)
        elif key == soc and default.value in MODES and mode.value != default.value:
            message = f"{quoted(key)} asks for mode {mode.value}, but gets {default.value}"
            yield SOC_OVERRIDE.at(where, message, op=op, soc=soc, see=default.location)
