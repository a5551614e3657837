"""How the single-purpose commands show their findings."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TextIO

from msgspec.structs import replace

from oppflow.core.files import read_text
from oppflow.core.findings import Finding, InputError
from oppflow.reports.terminal import findings_text


def print_findings(findings: Sequence[Finding], root: str = "", file: TextIO | None = None) -> int:
    """Print findings whose paths start at `root`, and return the exit status they call for."""
    file = file or sys.stdout
    if findings:
        sourced = list(_with_source(findings, root))
        print(findings_text(sourced, root, colour=use_colour(file), limit=None), file=file)
    return int(any(finding.fails for finding in findings))


def use_colour(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _with_source(findings: Sequence[Finding], root: str) -> Iterator[Finding]:
    @lru_cache(maxsize=8)
    def lines_of(path: str) -> list[str]:
        try:
            return read_text(os.path.join(root, path)).split("\n")
        except (InputError, OSError):
            return []

    for finding in findings:
        if finding.line and not finding.source and finding.line <= len(lines_of(finding.path)):
            finding = replace(finding, source=lines_of(finding.path)[finding.line - 1])
        yield finding
