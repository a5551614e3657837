"""From op-info files to checked entries, and from entries to the content of output files."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.policy import Profile
from oppflow.core.rules import LIMIT_EXCEEDED, Rule
from oppflow.core.tree import Tree
from oppflow.core.types import CPU_DTYPE_IDS, DTYPE_ALIASES
from oppflow.opinfo.ini import read_ini
from oppflow.opinfo.model import Entry, Op, items
from oppflow.opinfo.reading import DUPLICATE_KEY, SYNTAX, Declaration
from oppflow.opinfo.review import review
from oppflow.opinfo.rules import cpu, tensors
from oppflow.opinfo.rules.base import Dialect
from oppflow.opinfo.vocabulary import CUSTOM_KERNEL_LIB, DEVICE_ENGINE
from oppflow.opinfo.writer import member_of as member_of
from oppflow.opinfo.writer import render

MAX_OPS = 100_000
MAX_FINDINGS = 50_000

NO_OPS = Rule(
    "no-ops",
    Severity.ERROR,
    finds="An op-info file that declares no op.",
    why="It is usually the remains of a failed step, and would give a package with nothing in it.",
    fix="declare an op in it, or delete the file",
)
DUPLICATE_OP = Rule(
    "duplicate-op",
    Severity.ERROR,
    finds="Two different declarations of one op that go into the same op-info JSON.",
    why="Only one can be kept. CANN's converters keep the last and say nothing.",
    fix="delete or rename one of the two",
)
REPEATED_OP = Rule(
    "repeated-op",
    Severity.WARNING,
    finds="Two identical declarations of one op that go into the same op-info JSON.",
    why="It does no harm until someone edits only one of them.",
    fix="delete one of the two",
)

_REFERENCE_RULES = {
    rule.name
    for rule in (
        SYNTAX,
        DUPLICATE_KEY,
        tensors.IO_NAME_MISSING,
        tensors.PARAM_TYPE,
        cpu.INFERSHAPE_SUBTYPE,
        cpu.OPS_FLAG,
        cpu.WORKSPACE_NUMBER,
        cpu.WORKSPACE_RANGE,
        cpu.KERNEL_SO_ALLOWLIST,
    )
}
"""What ops-cv's `parser_ini.py` enforces, and so all that the `reference` profile reports."""


class Options(Struct, frozen=True):
    profile: Profile = "default"
    """`strict` is `default` here: `core.policy.graded` raises the warnings afterwards."""
    kernel_libraries: tuple[str, ...] = ()
    """Further names that `opInfo.kernelSo` may have."""
    package: bool = False
    """A package marks its custom CPU ops as user-defined; a plain conversion adds nothing."""


class Source(Struct, frozen=True):
    path: str
    soc: str | None
    options: Options


def convert_file(tree: Tree, source: Source) -> tuple[list[Entry], list[Finding]]:
    """The unit of work for one ini or JSON file. An op with errors still has its entry."""
    return convert_text(tree.text(source.path), source)


def convert_text(text: str, source: Source) -> tuple[list[Entry], list[Finding]]:
    entries: list[Entry] = []
    findings: list[Finding] = []
    for item in _read(text, source):
        if isinstance(item, Finding):
            findings.append(item)
            continue
        entry, found = _convert(item, source.options)
        entries.append(entry)
        findings += found
        if len(entries) > MAX_OPS:
            raise LIMIT_EXCEEDED.error(entry.location, f"more ops than the limit of {MAX_OPS:,}")
        if len(findings) > MAX_FINDINGS:
            message = f"more findings than the limit of {MAX_FINDINGS:,}; the rest is unchecked"
            stop = LIMIT_EXCEEDED.at(entry.location, message)
            return [], [*_under_profile(findings[:MAX_FINDINGS], source.options), stop]
    if not entries and not findings:
        findings.append(NO_OPS.at(Location(source.path, 1), "the file declares no op"))
    return entries, _under_profile(findings, source.options)


def entry_of(op: Op, options: Options) -> tuple[Entry, list[Finding]]:
    """Check and render an op that no op-info file declared, such as one derived from C++."""
    entry, findings = _convert(Declaration(op), options)
    return entry, _under_profile(findings, options)


def merge(entries: Iterable[Entry], options: Options) -> tuple[list[Entry], list[Finding]]:
    """One entry for each op of each output file, sorted by name. The last declaration wins."""
    merged: dict[tuple[str, bool, str], Entry] = {}
    findings = []
    for entry in entries:
        key = entry.name, entry.is_cpu, entry.soc or ""
        if earlier := merged.get(key):
            findings.append(_clash(entry, earlier))
        merged[key] = entry
    return [merged[key] for key in sorted(merged)], _under_profile(findings, options)


def _clash(entry: Entry, earlier: Entry) -> Finding:
    is_same = entry.text == earlier.text
    rule, how = (REPEATED_OP, "identically") if is_same else (DUPLICATE_OP, "differently")
    path = earlier.location.path
    place = "this file" if path == entry.location.path else quoted(path, limit=300)
    message = f"{quoted(entry.name)} is already declared, {how}, in {place}"
    return rule.at(entry.location, message, op=entry.name, soc=entry.soc, see=earlier.location)


def _read(text: str, source: Source) -> Iterator[Declaration | Finding]:
    if not source.path.lower().endswith(".json"):
        return read_ini(text, source.path, source.soc)
    from oppflow.opinfo.jsonfile import read_json  # `oppflow convert` starts faster without it.

    return read_json(text, source.path, source.soc)


def _convert(declared: Declaration, options: Options) -> tuple[Entry, list[Finding]]:
    op = declared.op
    groups, is_cpu = op.groups, op.is_cpu
    soc = None if is_cpu else op.soc
    tensors, found = review(declared, _dialect(declared, options))
    if is_cpu and options.package and op.get("opInfo", "opKernelLib") == CUSTOM_KERNEL_LIB:
        groups = groups | {"opInfo": groups["opInfo"] | {"userDefined": "True"}}
    entry = Entry(
        op.name,
        soc,
        is_cpu,
        op.location,
        render(op.name, groups),
        _dtypes(frozenset([f.get("dtype") or f.get("type") for f in tensors.values()])),
        op.get("opFile", "value"),
        op.lines if len(op.lines) <= len(groups) else _group_lines(op),
    )
    return entry, [replace(f, op=op.name, soc=soc) for f in (*declared.findings, *found)]


# Dialects are compared by identity, so equal ones must be one object.
_shared_dialect = cache(Dialect)


def _dialect(declared: Declaration, options: Options) -> Dialect:
    op, is_reference = declared.op, options.profile == "reference"
    # The reference converter holds ops of the host's CPU to the rules of AI Core ops.
    is_cpu = op.get("opInfo", "engine") == DEVICE_ENGINE if is_reference else op.is_cpu
    return _shared_dialect(is_cpu, bool(declared.order), is_reference, options.kernel_libraries)


@lru_cache(maxsize=1 << 12)
def _dtypes(lists: frozenset[str | None]) -> tuple[str, ...]:
    return tuple(sorted(frozenset().union(*map(_usual_spellings, lists))))


@lru_cache(maxsize=1 << 12)
def _usual_spellings(dtypes: str | None) -> frozenset[str]:
    names = {name[3:].lower() if name in CPU_DTYPE_IDS else name for name in set(items(dtypes))}
    return frozenset(DTYPE_ALIASES.get(name, name) for name in names if name)


def _group_lines(op: Op) -> dict[str, int]:
    return {group: op.locate(group).line for group in op.groups}


def _under_profile(findings: list[Finding], options: Options) -> list[Finding]:
    if options.profile != "reference":
        return findings
    return [replace(f, severity=Severity.ERROR) for f in findings if f.rule in _REFERENCE_RULES]
