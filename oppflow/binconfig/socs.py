"""SoC names that CANN's operator repositories have given up."""

from collections.abc import Iterator

from oppflow.core.findings import Finding, Location, Severity
from oppflow.core.rules import Rule
from oppflow.core.socs import SUCCESSORS, Soc

OBSOLETE_SOC = Rule(
    "obsolete-soc",
    Severity.WARNING,
    finds="A config folder, key ini or definition that names a SoC which CANN's operator "
    "repositories have renamed or dropped: `ascend910_95`, `ascend910_55` or `mc62cm12a`.",
    why="Their builds no longer accept that name, so whatever stands under it is never used.",
    fix="remove it, unless you build with a CANN release that still has this SoC",
)


def check_soc(name: Soc | None, where: Location, op: str | None) -> Iterator[Finding]:
    if name not in SUCCESSORS:
        return
    if successor := SUCCESSORS[name]:
        message = f'the SoC "{name}" is now called "{successor}"'
        yield OBSOLETE_SOC.at(where, message, op=op, soc=name, help=f'rename it to "{successor}"')
    else:
        yield OBSOLETE_SOC.at(where, f'the SoC "{name}" is no longer built', op=op, soc=name)
