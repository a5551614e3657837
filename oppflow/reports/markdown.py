"""A run's summary in Markdown, for the Prefect UI."""

import re
from collections.abc import Callable, Iterator, Sequence

from oppflow.core.findings import Commit, Finding, Severity, printable
from oppflow.core.wording import duration
from oppflow.reports import phrases
from oppflow.reports.groups import FindingGroup, new_findings, urgent_groups
from oppflow.reports.record import Change, RunRecord, VendorRecord

MAX_LISTED = 10

_COLUMNS = ("Vendor", "Status", "Errors", "Warnings", "New", "Fixed", "Ops", "Output")
_MARKUP = re.compile(
    r"""
    [][\\`*<>&|~!#$@] | :// | www\.
    | (?<![^\W_])_ | _(?![^\W_])   # An underscore inside a word is harmless, and common.
    | ^[-+ ] | ^\d+[.)]            # These would start a list or a code block.
    """,
    re.VERBOSE,
)


def summary(record: RunRecord) -> str:
    """The verdict, the vendors, and for each what changed and what to fix first."""
    rows = [_COLUMNS, ["---"] * len(_COLUMNS), *map(_row, record.vendors)]
    blocks = [
        f"# Build {phrases.status_of(*record.vendors)}",
        f"{_escaped(phrases.headline(record))}. It took {duration(record.seconds)}.",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
    ]
    for vendor in phrases.built(record):
        if details := list(_details(vendor)):
            blocks += [f"## {_escaped(vendor.name)}", *details]
    blocks += _listed("## Shadowing", phrases.shadowing(record.shadowed))
    blocks += _listed("## Notes", phrases.notes(record))
    return "\n\n".join(blocks) + "\n"


def _row(vendor: VendorRecord) -> Sequence[str]:
    counts = (
        vendor.count_known(Severity.ERROR),
        vendor.count_known(Severity.WARNING),
        len(new_findings(vendor)),
        len(vendor.fixed),
        len({op.name for op in vendor.ops}),
    )
    status = "**failed**" if vendor.status == "failed" else phrases.status_of(vendor)
    return _escaped(vendor.name), status, *(f"{n:,}" for n in counts), phrases.outcome(vendor)


def _details(vendor: VendorRecord) -> Iterator[str]:
    urgent = urgent_groups(vendor)
    changes = phrases.grouped_changes(vendor)
    if revision := phrases.revision(vendor):
        yield f"Revision: {_escaped(revision)}."
    if package := phrases.package(vendor):
        yield f"Package: {_escaped(package)}."
    if compiled := vendor.compile:
        yield f"Compile: {_escaped(phrases.compiled(compiled))}."
        yield from _listed("### Installers", compiled.installers)
        yield from _listed("### Why kernels missed the cache", phrases.misses(compiled))
        yield from _listed("### Slowest kernels", phrases.slowest(compiled))
    yield from _blamed("### Changes", [(f"{what}: {to}", c) for what, to, c in changes], vendor)
    faults = [(_group_line(group), group.finding) for group in urgent]
    yield from _blamed("### Errors and new findings", faults, vendor)
    yield from _listed("### Not rechecked", phrases.unchecked(vendor))
    yield from _listed("### Left out", vendor.left_out)
    yield from _listed(
        "### Named in the sources, but not in the package", phrases.omissions(vendor)
    )


def _group_line(group: FindingGroup) -> str:
    f = group.finding
    about = "; ".join(filter(None, (group.about, "new" if f.new else "")))
    return phrases.one_line(f) + (f" ({about})" if about else "")


def _blamed(
    heading: str, items: Sequence[tuple[str, Finding | Change]], vendor: VendorRecord
) -> list[str]:
    def shown(commit: Commit) -> str:
        short, _, rest = phrases.commit_text(commit).partition(" ")
        link = f"[{short}]({vendor.links.commit}{commit.id})" if vendor.links else short
        return f"{link} {_escaped(rest)}"

    lines = [
        "; ".join(filter(None, (_escaped(text), phrases.blame(of, shown)))) for text, of in items
    ]
    return _listed(heading, lines, str)


def _listed(
    heading: str, items: Sequence[str], escape: Callable[[str], str] | None = None
) -> list[str]:
    lines = [f"- {(escape or _escaped)(item)}" for item in items[:MAX_LISTED]]
    if len(items) > MAX_LISTED:
        lines.append(f"- and {len(items) - MAX_LISTED:,} more, in the HTML report")
    return [heading, "\n".join(lines)] if lines else []


def _escaped(text: str) -> str:
    """Punctuation as numeric entities, which no renderer takes for markup or a table's edge."""
    return _MARKUP.sub(lambda found: "".join(f"&#{ord(c)};" for c in found[0]), printable(text))
