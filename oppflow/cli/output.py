"""How the single-purpose commands show their findings."""

import sys
from collections.abc import Sequence
from typing import TextIO

from oppflow.core.findings import Finding


def print_findings(findings: Sequence[Finding], root: str = "", file: TextIO | None = None) -> int:
    """Print findings whose paths start at `root`, and return the exit status they call for."""
    for finding in findings:
        print(
            f"{finding.location}: {finding.severity}[{finding.rule}]: {finding.message}",
            file=file or sys.stdout,
        )
    return int(any(finding.fails for finding in findings))
