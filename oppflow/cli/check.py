"""Run every rule on vendors, folders or single files. No input is changed.

A path inside a project gets the whole project's findings for its ops, and for the ops that depend
on it. Without a path the vendors are those that `build` would take.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from msgspec.structs import replace

from oppflow.cli.options import add_selection, request_of
from oppflow.cli.output import use_colour
from oppflow.core.findings import Finding, Severity, printable
from oppflow.pipeline.check import Checked, check
from oppflow.reports.phrases import plural, some
from oppflow.reports.terminal import findings_text, shown_path

_FINDINGS_SHOWN = 50
_OPS_SHOWN = 8


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("roots", nargs="*", metavar="PATH", help="a folder or a file")
    add_selection(parser)
    parser.add_argument("--format", choices=("text", "json", "sarif", "junit"), default="text")
    parser.add_argument(
        "--all",
        action="store_true",
        help="show all of a long list; in SARIF, baselined findings too",
    )
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")


def run(args: Namespace) -> int:
    _, results = check(request_of(args), use_cache=not args.no_cache)
    findings = [finding for result in results for finding in _as_shown(result)]
    if args.format == "text":
        limit = None if args.all else _FINDINGS_SHOWN
        if findings:
            print(findings_text(findings, "", colour=use_colour(sys.stdout), limit=limit))
        for result in results:
            if result.ops is not None:
                print(_coverage(result.ops), file=sys.stderr)
        print(_verdict(findings))
    else:
        from oppflow.reports import ci

        vendors = [result.vendor.name for result in results]
        if args.format == "sarif" and not args.all:
            # GitHub ignores SARIF's suppressions, and would raise an alert for each of these.
            findings = [finding for finding in findings if not finding.baselined]
        render = {"json": ci.json_text, "sarif": ci.sarif_text}.get(args.format)
        print(render(findings) if render else ci.junit_text(findings, vendors))
    return int(any(finding.fails for finding in findings))


def _as_shown(result: Checked) -> Iterator[Finding]:
    """With paths that lead to the files from the current folder."""
    root = result.vendor.root
    for finding in result.findings:
        see = finding.see and replace(finding.see, path=shown_path(root, finding.see.path))
        yield replace(finding, path=shown_path(root, finding.path), see=see)


def _coverage(ops: set[str]) -> str:
    if not ops:
        return "no op has or depends on these paths"
    return printable(f"checked {plural(len(ops), 'op')}: {some(sorted(ops), _OPS_SHOWN)}")


def _verdict(findings: list[Finding]) -> str:
    errors, warnings = (
        sum(finding.severity is severity and not finding.baselined for finding in findings)
        for severity in (Severity.ERROR, Severity.WARNING)
    )
    counts = f"{plural(errors, 'error')}, {plural(warnings, 'warning')}"
    return f"{'failed' if errors else 'passed'}: {counts}"
