"""SoC names that a project's build does not accept."""

from collections.abc import Iterator, Sequence

from oppflow.core.findings import Finding, Location, Severity
from oppflow.core.rules import Rule
from oppflow.core.socs import SUCCESSORS, Soc, is_obsolete, successor

OBSOLETE_SOC = Rule(
    "obsolete-soc",
    Severity.WARNING,
    finds="A config folder, key ini or definition that names a SoC which the project's list in "
    "`build.sh` or `CMakeLists.txt` lacks. Without such a list, one that CANN's operator "
    "repositories have renamed or dropped: `ascend910_95`, `ascend910_55` or `mc62cm12a`.",
    why="The build does not accept that name, so whatever stands under it is never used.",
    fix="remove it, or add it to the SoCs of the project's build",
)


def check_soc(
    name: Soc | None, supported: Sequence[Soc], where: Location, op: str | None
) -> Iterator[Finding]:
    if name is None or not is_obsolete(name, supported):
        return
    advice = ""
    if new_name := successor(name, supported):
        message, advice = f'is now called "{new_name}"', f'rename it to "{new_name}"'
    elif name in SUCCESSORS:
        message = "is no longer built"
    else:
        message = "is not one that this project builds"
    yield OBSOLETE_SOC.at(where, f'the SoC "{name}" {message}', op=op, soc=name, help=advice)
