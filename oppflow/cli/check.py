"""Run every rule on vendors, folders or single files. Nothing is written.

A path inside a project is judged with that project's includes and settings. Without a path the
vendors are those that `build` would take.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from msgspec.structs import replace

from oppflow.cli.options import add_selection, request_of
from oppflow.cli.output import use_colour
from oppflow.core.findings import Finding, Severity
from oppflow.pipeline.check import Checked, check
from oppflow.reports.phrases import plural
from oppflow.reports.terminal import findings_text, shown_path

_FINDINGS_SHOWN = 50


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("roots", nargs="*", metavar="PATH", help="a folder or a file")
    add_selection(parser)
    parser.add_argument("--format", choices=("text", "json", "sarif", "junit"), default="text")
    parser.add_argument("--all", action="store_true", help="show every finding of a long list")


def run(args: Namespace) -> int:
    _, results = check(request_of(args))
    findings = [finding for result in results for finding in _as_shown(result)]
    if args.format == "text":
        limit = None if args.all else _FINDINGS_SHOWN
        if findings:
            print(findings_text(findings, "", colour=use_colour(sys.stdout), limit=limit))
        print(_verdict(findings))
    else:
        from oppflow.reports import ci

        vendors = [result.vendor.name for result in results]
        render = {"json": ci.json_text, "sarif": ci.sarif_text}.get(args.format)
        print(render(findings) if render else ci.junit_text(findings, vendors))
    return int(any(finding.fails for finding in findings))


def _as_shown(result: Checked) -> Iterator[Finding]:
    """With paths that lead to the files from the current folder."""
    root = result.vendor.root
    for finding in result.findings:
        see = finding.see and replace(finding.see, path=shown_path(root, finding.see.path))
        yield replace(finding, path=shown_path(root, finding.path), see=see)


def _verdict(findings: list[Finding]) -> str:
    errors, warnings = (
        sum(finding.severity is severity and not finding.baselined for finding in findings)
        for severity in (Severity.ERROR, Severity.WARNING)
    )
    counts = f"{plural(errors, 'error')}, {plural(warnings, 'warning')}"
    return f"{'failed' if errors else 'passed'}: {counts}"
