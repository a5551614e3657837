"""The words for a run record's parts. All renderings share them, so that they agree."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from oppflow.core.findings import (
    MAX_SOURCE_CHARACTERS,
    Commit,
    Finding,
    Location,
    Severity,
    printable,
    shortened,
)
from oppflow.core.wording import duration, op_on_socs, plural, short_id, some
from oppflow.reports.groups import grouped, new_findings
from oppflow.reports.record import Change, CompileRecord, RunRecord, Shadowed, VendorRecord

MAX_CANDIDATES = 3


_LOSSES = {
    "op-removed": "op removed",
    "soc-removed": "SoC removed",
    "dtypes-removed": "dtypes removed",
    "layout-changed": "layout changed",
}
_GAINS = {"op-added": "op added", "soc-added": "SoC added", "dtypes-added": "dtypes added"}


def fix_text(does: str, unsafe: str) -> str:
    """The command that makes a fix, what the fix does, and why it is unsafe."""
    text = f"`oppflow fix{' --unsafe' if unsafe else ''}`: {does}."
    return f"{text} Unsafe: {unsafe}." if unsafe else text


def one_line(finding: Finding) -> str:
    return f"{finding.location}: {finding.severity}[{finding.rule}]: {finding.message}"


def source_line(finding: Finding) -> str:
    """Only the start of a long line, since a minified file is one line."""
    return printable(shortened(finding.source.strip(), MAX_SOURCE_CHARACTERS).replace("\t", " "))


def commit_text(commit: Commit) -> str:
    return printable(f"{short_id(commit.id)} {commit.subject} ({commit.author})")


def blame(of: Finding | Change, shown: Callable[[Commit], str] = commit_text) -> str:
    """The commit that caused it, or those that may have; empty if none is known."""
    if of.commit:
        return f"commit: {shown(of.commit)}"
    listed = some(list(map(shown, of.candidates)), MAX_CANDIDATES)
    return listed and f"candidates: {listed}"


def with_blame(text: str, of: Finding | Change) -> str:
    return "; ".join(filter(None, (text, blame(of))))


def tally(findings: Iterable[Finding]) -> str:
    """Such as "1 error, 3 warnings, 12 baselined"."""
    kinds = ["baselined" if f.baselined else f.severity for f in findings]
    parts = [
        f"{count:,} {kind}" if kind in ("info", "baselined") else plural(count, kind)
        for kind in (*Severity, "baselined")
        if (count := kinds.count(kind))
    ]
    return ", ".join(parts) or "no findings"


def finding_changes(vendor: VendorRecord) -> str:
    """Such as "2 new, 1 fixed"; empty when the findings are those of the previous run."""
    counts = {
        "new": len(new_findings(vendor)),
        "fixed": len(vendor.fixed),
        "not rechecked": len(vendor.unchecked),
    }
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def losses(vendor: VendorRecord) -> list[tuple[str, str]]:
    """Changes that can break a user: what happened, and to what. Each is told once for all SoCs."""
    return _changes(vendor, _LOSSES)


def gains(vendor: VendorRecord) -> list[tuple[str, str]]:
    """The other changes, in the same form."""
    return _changes(vendor, _GAINS)


def _changes(vendor: VendorRecord, words: dict[str, str]) -> list[tuple[str, str]]:
    return [(what, with_blame(text, c)) for what, text, c in grouped_changes(vendor, words)]


def grouped_changes(
    vendor: VendorRecord, words: dict[str, str] = _LOSSES | _GAINS
) -> list[tuple[str, str, Change]]:
    """Changes that differ only in their SoC, once: the kind, the op and SoCs, and an example."""
    socs: dict[tuple[str, Change], list[str]] = {}
    for kind, what in words.items():
        for change in vendor.changes:
            if change.kind == kind:
                socs.setdefault((what, replace(change, soc="")), []).append(change.soc)
    return [
        (what, ": ".join(filter(None, (op_on_socs(change.op, where), change.detail))), change)
        for (what, change), where in socs.items()
    ]


def status_of(*vendors: VendorRecord) -> str:
    """Their status in one word: "unconfirmed" if they passed, but errors were not rechecked."""
    statuses = {vendor.status for vendor in vendors}
    if "passed" not in statuses or "failed" in statuses:
        return "failed" if "failed" in statuses else "skipped"
    return "unconfirmed" if any(vendor.unchecked_errors for vendor in vendors) else "passed"


def unchecked(vendor: VendorRecord) -> list[str]:
    """The earlier findings that were not rechecked, most urgent first."""
    findings = (group.finding for group in grouped(vendor.unchecked))
    return [one_line(f) for f in findings if not f.baselined]


def omissions(vendor: VendorRecord) -> list[str]:
    """The ops that the package lacks, each with its reason and place."""
    return [f"{o.op}: {o.reason} ({Location(o.path, o.line)})" for o in vendor.omitted]


def outcome(vendor: VendorRecord) -> str:
    """What became of the vendor's output."""
    if vendor.status == "skipped":
        return "not part of this run"
    if not vendor.published:
        return "not published; the last good output, if any, is kept"
    return "published, " + (
        f"{plural(vendor.written, 'file')} changed" if vendor.written else "unchanged"
    )


def revision(vendor: VendorRecord) -> str:
    """What was built; empty outside a repository."""
    commit = short_id(vendor.revision or "")
    return f"{commit}, with uncommitted changes" if vendor.uncommitted else commit


def package(vendor: VendorRecord) -> str:
    """What the published package is; empty if this run published none."""
    if not vendor.package:
        return ""
    kind, lacks = vendor.package.kind, ", ".join(vendor.package.lacks)
    return f"{kind}; it lacks {lacks}" if lacks else kind


def compiled(record: CompileRecord) -> str:
    """Such as "9 of 9 planned kernels: 7 from the cache, 2 compiled; 3.0 s saved"."""
    counts = {
        "from the cache": record.hits,
        "compiled": record.misses,
        "failed": record.failed,
        "unlike the cached copy": record.mismatches,
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    saved = f"; {duration(record.seconds_saved)} of compiling saved" if record.hits else ""
    total = f"{sum(counts.values()):,} of {plural(record.planned, 'planned kernel')}"
    return f"{total}: {parts}{saved}" if parts else total


def misses(record: CompileRecord) -> list[str]:
    return [f"{plural(len(names), 'kernel')}: {why}" for why, names in record.why_missed.items()]


def slowest(record: CompileRecord) -> list[str]:
    return [f"{duration(k.seconds)}, {k.name} on {k.soc}" for k in record.slowest]


def built(record: RunRecord) -> list[VendorRecord]:
    return [vendor for vendor in record.vendors if vendor.status != "skipped"]


def verdict(record: RunRecord) -> str:
    """One line that names the vendors that failed, with their counts."""
    vendors = plural(len(built(record)), "vendor")
    if record.passed:
        earlier = ", ".join(
            f"{printable(vendor.name)} ({plural(vendor.unchecked_errors, 'error')})"
            for vendor in record.vendors
            if vendor.unchecked_errors
        )
        caveat = f" in what was run, which alone sets the exit status; not rechecked: {earlier}"
        return f"{vendors} passed{caveat if earlier else ''}"
    failures = []
    for vendor in record.failed:
        new = sum(finding.fails for finding in new_findings(vendor))
        errors = plural(vendor.count(Severity.ERROR), "error") + (f", {new:,} new" if new else "")
        failures.append(f"{printable(vendor.name)} ({errors})")
    share = f"{len(failures)} of " if len(failures) < len(built(record)) else ""
    return f"{share}{vendors} failed: {', '.join(failures)}"


def headline(record: RunRecord) -> str:
    return "; ".join(filter(None, (verdict(record), scope(record))))


def scope(record: RunRecord) -> str:
    """What a narrowed run was narrowed to; empty for a whole one."""
    narrowed = op_on_socs(some(record.ops, 8), record.socs)
    return narrowed and f"narrowed to {narrowed}"


def notes(record: RunRecord) -> list[str]:
    """Each distinct note of this run, once; one that is not true of every vendor names its own."""
    owners: dict[str, list[str]] = {}
    for vendor in built(record):
        for note in dict.fromkeys(vendor.notes):
            owners.setdefault(note, []).append(vendor.name)
    return [
        note if len(names) == len(built(record)) else f"{', '.join(names)}: {note}"
        for note, names in owners.items()
    ]


def shadowing(shadowed: Iterable[Shadowed]) -> list[str]:
    """A line for each op and order of vendors, with all the SoCs it holds for."""
    socs: dict[tuple[str, str, str], list[str]] = {}
    for entry in shadowed:
        socs.setdefault((entry.op, entry.winner, ", ".join(entry.losers)), []).append(entry.soc)
    return [
        f"{op_on_socs(op, where)}: {winner} shadows {losers}"
        for (op, winner, losers), where in socs.items()
    ]
