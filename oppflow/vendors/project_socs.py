"""The SoCs that a project's own build files name, and the rules that compare others with them."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from oppflow.core.findings import Finding, Location, Severity, did_you_mean, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import KNOWN_SOCS, Soc, looks_like_soc, soc_named
from oppflow.core.text import searchable
from oppflow.core.tree import Tree

SOC_UNRECOGNISED = Rule(
    "soc-unrecognised",
    Severity.WARNING,
    finds="Op-info or kernels for a SoC that neither oppflow nor the project's build files know.",
    why="The runtime looks only in the folder of its own SoC, so under a misspelt name it finds "
    "nothing.",
    fix="correct the name, or turn this rule off for a SoC that is newer than oppflow",
)
SOC_WITHOUT_OPS = Rule(
    "soc-without-ops",
    Severity.WARNING,
    finds="A SoC that `ASCEND_COMPUTE_UNIT` in `CMakePresets.json` asks for, and that no op has.",
    why="The package has no op-info for the chip that the project is set to build for. Older "
    "templates then fail, and newer ones give every op that SoC with default settings.",
    fix="call AddConfig for this SoC, correct the preset, or set the vendor's compute_units",
)

_PRESETS = "CMakePresets.json"
_REQUESTED = re.compile(r'"ASCEND_COMPUTE_UNIT"\s*+:\s*+(?:\{[^{}]*?"value"\s*+:\s*+)?"([^"]*+)"')
_SUPPORTED = {
    "build.sh": re.compile(r"^[ \t]*+SUPPORT_COMPUTE_UNIT_SHORT=\(([^()]*+)\)", re.MULTILINE),
    "CMakeLists.txt": re.compile(r"^[ \t]*+set\s*+\(\s*+ASCEND_ALL_COMPUTE_UNIT([^()]*+)\)", re.M),
}
_COMMENT_LINE = re.compile(r"^[ \t]*+(?://|#).*", re.MULTILINE)


class ProjectSocs(Struct, frozen=True):
    supported: list[Soc] = []
    """The SoCs that its build accepts. Empty if it has no such list."""
    requested: list[Soc] = []
    """The SoCs that its first preset builds for."""
    requested_at: Location = Location(_PRESETS)

    def check_name(self, soc: Soc, where: Location, op: str | None = None) -> Iterator[Finding]:
        if soc not in KNOWN_SOCS and soc not in self.supported and soc not in self.requested:
            meant = soc_named(soc.lower())
            known = sorted({*KNOWN_SOCS, *self.supported})
            hint = f"did you mean {quoted(meant)}?" if meant in known else did_you_mean(soc, known)
            message = f"{quoted(soc)} is not the name of a known SoC"
            yield SOC_UNRECOGNISED.at(where, message, op=op, soc=soc, help=hint)

    def check_requested(self, built: Iterable[Soc]) -> Iterator[Finding]:
        have = sorted(set(built))
        for soc in self.requested:
            if soc not in have:
                message = f"the preset asks for {quoted(soc)}, but no op is declared for it"
                yield SOC_WITHOUT_OPS.at(self.requested_at, message, subject=soc)


def read_project_socs(tree: Tree, folder: str) -> tuple[ProjectSocs, list[Finding]]:
    """A unit of work. The files are searched, not parsed: presets may hold comments."""

    def text_of(name: str) -> str:
        data = searchable(tree.read(folder + name)) if tree.has(folder + name) else b""
        return _COMMENT_LINE.sub("", data.decode("ascii", "ignore").replace("\r\n", "\n"))

    lists = (_socs_in(" ".join(form.findall(text_of(name)))) for name, form in _SUPPORTED.items())
    # build.sh refuses a SoC before CMake runs, so its list comes first.
    supported: list[Soc] = next(filter(None, lists), [])
    presets = text_of(_PRESETS)
    if not (match := _REQUESTED.search(presets)):
        return ProjectSocs(supported), []
    where = Location(folder + _PRESETS, presets.count("\n", 0, match.start(1)) + 1)
    return ProjectSocs(supported, _socs_in(match[1]), where), []


def _socs_in(text: str) -> list[Soc]:
    socs = map(soc_named, re.findall(r"[\w-]+", text.lower()))
    return list(dict.fromkeys(filter(looks_like_soc, socs)))
