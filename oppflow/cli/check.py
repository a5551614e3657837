"""Run every rule on vendors, folders or single files. No input is changed.

A path inside a project gets the whole project's findings for its ops, and for the ops that depend
on it. Without a path the vendors are those that `build` would take.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from msgspec.structs import replace

from oppflow.cli.options import add_no_cache, add_selection, request_of
from oppflow.cli.output import use_colour
from oppflow.core.findings import Finding, Severity, printable
from oppflow.core.wording import plural, some
from oppflow.pipeline.check import Checked, check
from oppflow.reports.terminal import findings_text, shown_path

_FINDINGS_SHOWN = 50
_OPS_SHOWN = 8


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("roots", nargs="*", metavar="PATH", help="a folder or a file")
    add_selection(parser)
    formats = "text", "json", "sarif", "junit", "github", "gitlab"
    parser.add_argument("--format", choices=formats, default="text")
    parser.add_argument("--since", metavar="REV", help="only what the merge base with REV lacks")
    parser.add_argument(
        "--fail-on",
        choices=("error", "warning"),
        default="error",
        help="the lowest level that fails",
    )
    parser.add_argument(
        "--all",
        action="store_true",
        help="show all of a long list; in SARIF, baselined findings too",
    )
    add_no_cache(parser)


def run(args: Namespace) -> int:
    plan, results = check(
        request_of(args),
        keep_results=args.since is not None,
        with_fixes=args.format in ("text", "json", "sarif"),
        use_cache=not args.no_cache,
    )
    if args.since is not None:
        from oppflow.pipeline.since import since

        results = [
            since(args.since, r, plan, args.roots, use_cache=not args.no_cache) for r in results
        ]
    findings = [finding for result in results for finding in _as_shown(result)]
    failing = Severity.ERROR, Severity(args.fail_on)
    has_failed = any(f.severity in failing and not f.baselined for f in findings)
    if args.format == "text":
        _print_text(results, findings, None if args.all else _FINDINGS_SHOWN)
        print(_verdict(findings, has_failed))
    else:
        print(_for_programs(args, results, findings))
    return int(has_failed)


def _print_text(results: list[Checked], findings: list[Finding], limit: int | None) -> None:
    if findings:
        print(findings_text(findings, "", colour=use_colour(sys.stdout), limit=limit))
    for result in results:
        for loss in result.removed:
            what = loss.detail and f"{loss.detail} of "
            print(printable(f"{result.vendor.name}: removed {what}{loss.op} on {loss.soc}"))
        if result.ops is not None:
            print(_coverage(result.ops), file=sys.stderr)
    if fixable := _fixable(findings):
        print(fixable)


def _for_programs(args: Namespace, results: list[Checked], findings: list[Finding]) -> str:
    if args.format in ("github", "gitlab"):
        from oppflow.reports.annotations import github_text, gitlab_text

        return github_text(findings) if args.format == "github" else gitlab_text(findings)
    from oppflow.reports.ci import json_text, junit_text, sarif_text

    if args.format == "junit":
        return junit_text(findings, [result.vendor.name for result in results])
    if args.format == "sarif":
        # GitHub ignores SARIF's suppressions, and would raise an alert for a baselined finding.
        return sarif_text([finding for finding in findings if args.all or not finding.baselined])
    removed = [
        {"vendor": r.vendor.name, "kind": c.kind, "op": c.op, "soc": c.soc, "detail": c.detail}
        for r in results
        for c in r.removed
    ]
    return json_text(findings) if args.since is None else json_text(findings, removed=removed)


def _as_shown(result: Checked) -> Iterator[Finding]:
    """With paths that lead to the files from the current folder."""
    root = result.vendor.root
    for finding in result.findings:
        see = finding.see and replace(finding.see, path=shown_path(root, finding.see.path))
        if fix := finding.fix:
            moved = (replace(each, path=shown_path(root, each.path)) for each in fix.replacements)
            fix = replace(fix, replacements=tuple(moved))
        yield replace(finding, path=shown_path(root, finding.path), see=see, fix=fix)


def _fixable(findings: list[Finding]) -> str:
    fixes = [finding.fix for finding in findings if finding.fix and not finding.baselined]
    unsafe = sum(bool(fix.unsafe) for fix in fixes)
    safe = len(fixes) - unsafe
    if not safe:
        return f"{unsafe:,} fixable with `oppflow fix --unsafe`" if unsafe else ""
    more = f", and {unsafe:,} more with --unsafe" if unsafe else ""
    return f"{safe:,} fixable with `oppflow fix`{more}"


def _coverage(ops: set[str]) -> str:
    if not ops:
        return "no op has or depends on these paths"
    return printable(f"checked {plural(len(ops), 'op')}: {some(sorted(ops), _OPS_SHOWN)}")


def _verdict(findings: list[Finding], has_failed: bool) -> str:
    errors, warnings = (
        sum(finding.severity is severity and not finding.baselined for finding in findings)
        for severity in (Severity.ERROR, Severity.WARNING)
    )
    counts = f"{plural(errors, 'error')}, {plural(warnings, 'warning')}"
    return f"{'failed' if has_failed else 'passed'}: {counts}"
