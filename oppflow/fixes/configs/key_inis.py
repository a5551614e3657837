"""Key inis. A repair is safe if the mode that the build reads stays the same."""

import re
from collections.abc import Callable

from oppflow.binconfig.consistency import OPTIONAL_UNCOVERED
from oppflow.binconfig.keyini import (
    BAD_MODE,
    CRLF,
    MODES,
    SECTION_MISMATCH,
    SOC_OVERRIDE,
    UNKNOWN_KEY,
    KeyIni,
    read_key_ini,
)
from oppflow.binconfig.keymode import KeyMode
from oppflow.binconfig.layout import KEY_INI_SUFFIX
from oppflow.binconfig.socs import OBSOLETE_SOC
from oppflow.core.edits import Edit, edited
from oppflow.core.findings import Finding, Location
from oppflow.core.rules import Rule
from oppflow.core.socs import SUCCESSORS
from oppflow.fixes.base import FixContext, fixer
from oppflow.fixes.configs.draft import draft_for
from oppflow.fixes.configs.files import STARTS_TO_COUNT
from oppflow.fixes.configs.names import intended_word

_CHANGES_MODE = "it changes the key mode, and with it the keys by which kernels are found"
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_COMMENT = re.compile(r"[;#]|//")

_IniMend = Callable[[FixContext, Finding], list[Edit]]


def _safe_unless_the_mode_changes(rule: Rule, does: str) -> Callable[[_IniMend], _IniMend]:
    def register(mend: _IniMend) -> _IniMend:
        def keeping_the_mode(context: FixContext, finding: Finding) -> list[Edit]:
            text, edits = context.exact_text(finding.path), mend(context, finding)
            modes = {_mode(version, finding) for version in (text, edited(text, edits))}
            return edits if len(modes) == 1 else []

        fixer(rule, does)(keeping_the_mode)
        fixer(rule, does, unsafe=_CHANGES_MODE)(mend)
        return mend

    return register


@fixer(CRLF, "end the lines with LF")
def _line_endings(context: FixContext, finding: Finding) -> list[Edit]:
    found = re.finditer("\r(?=\n)", context.exact_text(finding.path))
    return [Edit(finding.path, *match.span(), "") for match in found]


@_safe_unless_the_mode_changes(SECTION_MISMATCH, "name the section after the op type")
def _section(context: FixContext, finding: Finding) -> list[Edit]:
    sections = _ini(context, finding.path).sections
    name = next(iter(sections)) if len(sections) == 1 else intended_word(finding.op or "", sections)
    if not (name and finding.op):
        return []
    return [_replacing(context, sections[name].location, name, finding.op)]


@_safe_unless_the_mode_changes(UNKNOWN_KEY, 'name the setting "default"')
def _key(context: FixContext, finding: Finding) -> list[Edit]:
    modes, key = _settings_around(context, finding), finding.subject
    means_default = intended_word(key, ["default"]) or "mode" in key.lower()
    if not means_default or modes[key].value not in MODES:
        return []
    if "default" not in modes:
        return [_replacing(context, finding.location, key, "default")]
    line = _line(context, finding.location)
    is_idle = modes["default"].value == modes[key].value
    return [Edit(finding.path, *line.span(), "")] if is_idle else []


@fixer(BAD_MODE, "write the mode alone, with its comment on the line above", unsafe=_CHANGES_MODE)
def _mode_spelling(context: FixContext, finding: Finding) -> list[Edit]:
    value = _settings_around(context, finding)[finding.subject].value
    bare, *comment = _COMMENT.split(value, maxsplit=1)
    mode = {mode.lower(): mode for mode in MODES}.get(bare.strip(" \t\"'").lower())
    if not mode:
        return []
    edits = [_set_value(context, finding.location, value, mode)]
    if comment and comment[0].strip():
        line = _line(context, finding.location)
        ending = _line(context, Location(finding.path, 1))[2]
        edits.append(Edit(finding.path, line.start(), line.start(), f";{comment[0]}{ending}"))
    return edits


@fixer(SOC_OVERRIDE, 'set "default" to the mode of this SoC', unsafe=_CHANGES_MODE)
def _override(context: FixContext, finding: Finding) -> list[Edit]:
    modes, soc = _settings_around(context, finding), finding.soc or ""
    if (default := modes.get("default")) and default.location:
        return [_set_value(context, default.location, default.value, modes[soc].value)]
    return [_replacing(context, finding.location, soc, "default")]


@fixer(OBSOLETE_SOC, "use the SoC's new name in the key ini", unsafe=STARTS_TO_COUNT)
def _soc(context: FixContext, finding: Finding) -> list[Edit]:
    new = SUCCESSORS.get(finding.soc or "")
    if not (new and finding.soc and finding.line and finding.path.endswith(KEY_INI_SUFFIX)):
        return []
    if new in _settings_around(context, finding):
        return []
    return [_replacing(context, finding.location, finding.soc, new)]


@fixer(OPTIONAL_UNCOVERED, "set key mode 0 in the key ini", unsafe=_CHANGES_MODE)
def _mode_0(context: FixContext, finding: Finding) -> list[Edit]:
    if not (finding.see and finding.see.path.endswith(KEY_INI_SUFFIX)):
        return []
    if draft_for(context, finding).needs_optional_in_keys:
        return []
    sections = _ini(context, finding.see.path).sections
    modes = sections[finding.op or ""].modes
    stale = (modes[key] for key in ("default", finding.soc) if key in modes)
    return [
        _set_value(context, m.location, "1", "0") for m in stale if m.location and m.value == "1"
    ]


def _ini(context: FixContext, path: str) -> KeyIni:
    return read_key_ini(context.exact_text(path).encode(), path)


def _mode(text: str, finding: Finding) -> str:
    section = read_key_ini(text.encode(), finding.path).sections.get(finding.op or "")
    return section.default.value if section else KeyMode().value


def _settings_around(context: FixContext, finding: Finding) -> dict[str, KeyMode]:
    """Those of the section that the finding is in."""
    sections = _ini(context, finding.path).sections.values()
    return [section for section in sections if section.location.line <= finding.line][-1].modes


def _line(context: FixContext, where: Location) -> re.Match[str]:
    return list(_LINE.finditer(context.exact_text(where.path)))[where.line - 1]


def _replacing(context: FixContext, where: Location, old: str, new: str) -> Edit:
    line = _line(context, where)
    start = line.start() + line[1].index(old)
    return Edit(where.path, start, start + len(old), new)


def _set_value(context: FixContext, where: Location, old: str, new: str) -> Edit:
    line = _line(context, where)
    end = line.start() + len(line[1].rstrip())
    return Edit(where.path, end - len(old), end, new)
