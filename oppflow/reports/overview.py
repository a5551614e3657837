"""The parts of the HTML report that need no script."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import quote

from oppflow.core.findings import Commit, Finding, Severity, printable
from oppflow.core.socs import soc_label
from oppflow.core.wording import duration, plural, short_id, some
from oppflow.reports import phrases, tables
from oppflow.reports.groups import grouped, new_findings, urgency
from oppflow.reports.markup import Content, Html, joined, tag, web_link
from oppflow.reports.record import (
    TREND_RUNS,
    Change,
    CompileRecord,
    PackageRecord,
    RunRecord,
    StepRecord,
    TrendPoint,
    VendorRecord,
)

MAX_LISTED = 4
"""Items that are always shown. The rest are folded."""
MAX_FOLDED = 500
"""Items in a folded list. The run record has them all."""


_BAR_WIDTH, _BAR_HEIGHT = 8, 24


def about(record: RunRecord) -> Html:
    facts = (
        tag("time", _moment(record.started), datetime=record.started),
        f"took {duration(record.seconds)}",
        phrases.scope(record),
        f"run {record.id}",
        f"oppflow {record.oppflow_version}",
    )
    return tag("ul.facts", (tag("li", fact) for fact in facts if fact))


def vendors(record: RunRecord) -> Html:
    """A card for each vendor, those that failed first, and the run's notes."""
    ordered = sorted(record.vendors, key=lambda vendor: vendor.status != "failed")
    cards = (_card(v, [point for point in record.trend if point.vendor == v.name]) for v in ordered)
    notes = (tag("p.note", tag("b", "Note: "), note) for note in phrases.notes(record))
    return joined((tag("div.cards", cards), notes))


def changes(record: RunRecord) -> Html:
    panels, unchanged, first = [], [], []
    for vendor in phrases.built(record):
        if not vendor.compared:
            first.append(vendor.name)
        elif lists := joined(_change_lists(vendor)):
            panels.append(tag("div.panel", tag("h3", vendor.name), lists, _causes(vendor)))
        else:
            unchanged.append(vendor.name)
    remarks = {
        "Nothing changed since the previous run": unchanged,
        "No earlier run to compare with": first,
    }
    quiet = (tag("p.quiet", f"{why}: {', '.join(who)}.") for why, who in remarks.items() if who)
    return joined((panels, quiet))


def steps(record: RunRecord) -> Html:
    head = (tag("th", title, scope="col") for title in ("Step", "Result", "Work"))
    header = tag("thead", tag("tr", head))
    return joined(
        tag(
            "div.panel",
            tag("h3", vendor.name, " ", tag("span.path.quiet", vendor.root)),
            tag("table.steps", header, tag("tbody", map(_step_row, vendor.steps))),
            _compile_details(vendor.compile) if vendor.compile else "",
        )
        for vendor in phrases.built(record)
    )


def _card(vendor: VendorRecord, trend: list[TrendPoint]) -> Html:
    def figure(count: int, noun: str, **filters: str) -> Html:
        link = _findings_link(vendor=vendor.name, **filters)
        tone = next(iter(filters.values())) if count else "quiet"
        return tag(f"a.{tone}", tag("b", f"{count:,}"), " ", noun, href=link)

    errors, warnings = vendor.count_known(Severity.ERROR), vendor.count_known(Severity.WARNING)
    figures = [
        figure(errors, "error" if errors == 1 else "errors", severity="error"),
        figure(warnings, "warning" if warnings == 1 else "warnings", severity="warning"),
        figure(vendor.count_known(Severity.INFO), "info", severity="info"),
    ]
    if vendor.compared and vendor.status != "skipped":
        figures.append(figure(len(new_findings(vendor)), "new", state="new"))
        figures.append(figure(len(vendor.fixed), "fixed", state="fixed"))
    if vendor.unchecked:
        figures.append(figure(len(vendor.unchecked), "not rechecked", state="unchecked"))
    status = phrases.status_of(vendor)
    if baselined := sum(finding.baselined for finding in vendor.findings):
        figures.append(figure(baselined, "baselined", state="baselined"))
    return tag(
        f"article.panel.card.is-{status}",
        tag("h3", tag("span", vendor.name), " ", _label(status, status)),
        tag("div.figures", figures),
        _files_to_fix(vendor),
        _trend(trend[-TREND_RUNS:]),
        tag("p", _contents(vendor)),
        tag("p", phrases.outcome(vendor).capitalize(), "."),
        _revision(vendor),
        _package(vendor.package),
        _compiled(vendor.compile) if vendor.compile else "",
        _left_out(vendor.left_out),
        _omitted(phrases.omissions(vendor)),
        tag("ul.facts", (tag("li", link) for link in _table_links(vendor))),
    )


def _files_to_fix(vendor: VendorRecord) -> Content:
    """The files that fail the build, those with new errors first."""
    errors = sorted((f for f in vendor.findings + vendor.unchecked if f.fails), key=urgency)
    files = list(Counter(finding.path for finding in errors).items())
    if not files:
        return ""
    link = partial(_findings_link, vendor=vendor.name, severity="error")
    items = (
        tag("li", tag("a.path", path or ".", href=link(search=path)), " ", plural(count, "error"))
        for path, count in files[:MAX_LISTED]
    )
    more = _more(len(files[MAX_LISTED:]), "file", link())
    return tag("div.to-fix", tag("h4", "Files to fix"), tag("ul", items), more)


def _contents(vendor: VendorRecord) -> str:
    counts = {
        "op": len({op.name for op in vendor.ops}),
        "SoC": len({op.soc for op in vendor.ops} - {soc_label(None, is_cpu=True)}),
        "kernel": vendor.kernels,
        "tiling header": vendor.headers,
    }
    return " · ".join(plural(count, noun) for noun, count in counts.items() if count)


def _revision(vendor: VendorRecord) -> Content:
    if not vendor.revision:
        return ""
    text = phrases.revision(vendor)
    shown = web_link(vendor.links.commit + vendor.revision, text) if vendor.links else text
    return tag("p", "Revision ", shown, ".")


def _package(package: PackageRecord | None) -> Content:
    if not package:
        return ""
    label = _label("warning" if package.lacks else "passed", package.kind)
    lacks = f" It lacks {', '.join(package.lacks)}." if package.lacks else ""
    return tag("p", "Package: ", label, lacks)


def _compiled(record: CompileRecord) -> Content:
    links = (
        tag("li", tag("a.path", path, href=f"../{quote(printable(path))}"))
        for path in record.installers
    )
    account = tag("p", tag("a", "Compile", href="#steps"), f": {phrases.compiled(record)}.")
    return account, tag("ul.facts", links) if record.installers else ""


def _compile_details(record: CompileRecord) -> Iterator[Content]:
    if reasons := list(zip(phrases.misses(record), record.why_missed.values(), strict=True)):
        yield tag("h4", "Why kernels missed the cache")
        for why, names in reasons[:MAX_FOLDED]:
            yield tag("details", tag("summary", why), tag("p.path", some(names, MAX_FOLDED)))
        yield _in_record(len(reasons[MAX_FOLDED:]))
    if record.slowest:
        yield tag("h4", f"Slowest kernels, of {duration(record.seconds_compiling)} in all")
        yield (tag("div", kernel) for kernel in phrases.slowest(record))


def _left_out(ops: list[str]) -> Content:
    if not ops:
        return ""
    summary = tag("summary", f"{len(ops):,} left out")
    return tag("details", summary, tag("p", some(ops, MAX_FOLDED)))


def _omitted(ops: list[str]) -> Content:
    if not ops:
        return ""
    summary = tag("summary", f"{plural(len(ops), 'op')} named in the sources, but not packaged")
    items = (tag("li", op) for op in ops[:MAX_FOLDED])
    return tag("details", summary, tag("ul", items), _in_record(len(ops[MAX_FOLDED:])))


def _table_links(vendor: VendorRecord) -> Iterator[Html]:
    for name in tables.file_names(vendor):
        yield tag("a", name, href=f"./{_quoted(vendor.name)}/{name}")


def _trend(points: list[TrendPoint]) -> Content:
    """Errors and warnings each have their own scale: ten errors would vanish among thousands."""
    if len(points) < 2:
        return ""
    series = {"error": [p.errors for p in points], "warning": [p.warnings for p in points]}
    charts = (
        (tag("span", f"{noun}s"), _latest(counts), _bars(points, noun, counts))
        for noun, counts in series.items()
    )
    rows = ((_moment(p.started), p.status, f"{p.errors:,}", f"{p.warnings:,}") for p in points)
    head = (tag("th", title, scope="col") for title in ("Run", "Status", "Errors", "Warnings"))
    body = [tag("tr", (tag("td", cell) for cell in row)) for row in rows]
    table = tag("table", tag("thead", tag("tr", head)), tag("tbody", reversed(body)))
    summary = tag("summary", f"{len(points)} runs since {points[0].started[:10]}")
    return tag("div.trend", charts, tag("details", summary, table))


def _latest(counts: list[int]) -> Html:
    """The last count, and how it differs from the one before."""
    step = counts[-1] - counts[-2]
    return tag("span", tag("b", f"{counts[-1]:,}"), f" ({step:+,})" if step else " (same)")


def _bars(points: list[TrendPoint], noun: str, counts: list[int]) -> Html:
    bars = []
    for index, (point, count) in enumerate(zip(points, counts, strict=True)):
        height = 2 + round((_BAR_HEIGHT - 2) * count / max(*counts, 1))
        title = tag("title", f"{_moment(point.started)}: {point.status}, {plural(count, noun)}")
        box = {"x": index * _BAR_WIDTH, "y": _BAR_HEIGHT - height, "height": height}
        bars.append(tag(f"rect.{noun if count else 'passed'}", title, width=_BAR_WIDTH - 2, **box))
    return tag(
        "svg",
        bars,
        viewBox=f"0 0 {_BAR_WIDTH * max(len(points), TREND_RUNS // 2)} {_BAR_HEIGHT}",
        preserveAspectRatio="none",
        role="img",
        aria_label=f"{noun}s in recent runs, oldest first: {', '.join(map(str, counts))}",
    )


def _change_lists(vendor: VendorRecord) -> Iterator[Content]:
    yield _finding_list(vendor, "new", new_findings(vendor))
    for tone, changes in (("warning", phrases.losses(vendor)), ("passed", phrases.gains(vendor))):
        items = [(_label(tone, what), tag("span", text)) for what, text in changes]
        yield _list(items[:MAX_LISTED])
        if folded := items[MAX_LISTED:]:
            yield tag("details", tag("summary", plural(len(folded), "more change")), _list(folded))
    yield _finding_list(vendor, "fixed", vendor.fixed)


def _finding_list(vendor: VendorRecord, state: str, findings: list[Finding]) -> Content:
    faults = grouped(findings)
    items = []
    for fault in faults[:MAX_LISTED]:
        f = fault.finding
        link = _findings_link(vendor=vendor.name, state=state, search=f.path)
        place = tag("a.path.where", str(f.location), href=link)
        label = _label(f.severity if state == "new" else state, f"{state} {f.severity}")
        items.append((label, tag("span", f.message, " ", place)))
    rest = sum(fault.count for fault in faults[MAX_LISTED:])
    link = _findings_link(vendor=vendor.name, state=state)
    return _list(items), _more(rest, f"{state} finding", link)


def _causes(vendor: VendorRecord) -> Content:
    """Each commit that is to blame, or each set of candidates, with what came of it."""
    effects: dict[tuple[Commit, ...], dict[str, None]] = {}
    blamed: list[Finding | Change] = [*new_findings(vendor), *vendor.changes]
    for item in blamed:
        if commits := (item.commit,) if item.commit else item.candidates:
            what = item.rule if isinstance(item, Finding) else item.kind
            effects.setdefault(commits, {})[f"{what} in {item.op}" if item.op else what] = None
    items = []
    for commits, caused in effects.items():
        who = [_commit(vendor, commit) for commit in commits]
        if len(who) > 1:
            who = [tag("details", tag("summary", f"One of {len(who):,} commits"), who)]
        items.append(tag("li.blame", who, tag("p.quiet", some(list(caused), MAX_LISTED))))
    return (tag("h4", "Caused by"), tag("ul.causes", items)) if items else ""


def _commit(vendor: VendorRecord, commit: Commit) -> Html:
    url = vendor.links.commit + _quoted(commit.id) if vendor.links else ""
    name = web_link(url, tag("span.path", short_id(commit.id)))
    return tag("p", name, f" {commit.author}: {commit.subject}")


def _step_row(step: StepRecord) -> Html:
    took = f"{step.ran:,} ran, {step.reused:,} reused, {duration(step.seconds)}"
    work: Content = "cached" if step.cached else "none" if step.idle else took
    if step.rebuilt:
        reasons = [
            tag("li", tag("b", why), ": ", some(what, MAX_LISTED))
            for why, what in list(step.rebuilt.items())[:MAX_FOLDED]
        ]
        rest = _in_record(len(step.rebuilt) - len(reasons))
        work = tag("details", tag("summary", work), tag("ul", reasons), rest)
    return tag("tr", tag("th", step.name, scope="row"), tag("td", step.summary), tag("td", work))


def _label(tone: str, text: str) -> Html:
    return tag(f"span.label.{tone}", text)


def _list(items: Sequence[Content]) -> Content:
    return tag("ul.labelled", (tag("li", item) for item in items)) if items else ""


def _more(count: int, noun: str, link: str) -> Content:
    return tag("p.more", tag("a", plural(count, f"more {noun}"), href=link)) if count else ""


def _in_record(count: int) -> Content:
    return tag("p.quiet", f"{count:,} more are in the run record.") if count else ""


def _findings_link(**filters: str) -> str:
    """`scripts/main.js` reads the filters from the address."""
    return "#findings?" + "&".join(f"{name}={_quoted(value)}" for name, value in filters.items())


def _quoted(text: str) -> str:
    return quote(printable(text), safe="")


def _moment(started: str) -> str:
    return f"{started[:10]} {started[11:16]} UTC"
