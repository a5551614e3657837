"""One op's headers: what its kernel chooses on each SoC, and what its host registered."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.tree import Tree
from oppflow.tiling.definitions import REGISTER
from oppflow.tiling.entries import named_by_cmake, named_by_convention
from oppflow.tiling.header import USERS_CHOICE, Contents
from oppflow.tiling.kernel import Kernel, Kind, Mention
from oppflow.tiling.registry import Registered
from oppflow.tiling.targets import Headers

UNREGISTERED = Rule(
    "tiling-unregistered",
    Severity.ERROR,
    finds="A kernel that calls `GET_TILING_DATA`, while nothing says which struct that is.",
    why="No header can be made, and the kernel does not compile without one.",
    fix=f"register the struct on the host with {REGISTER}, or name it in the kernel with "
    "REGISTER_TILING_DEFAULT",
    fatal=True,
)
DEFAULT_UNDECIDED = Rule(
    "tiling-default-undecided",
    Severity.WARNING,
    finds="A kernel that calls `GET_TILING_DATA`, and whose default struct depends on macros that "
    "only the build sets, such as its dtypes.",
    why="One header serves all those builds, so it leaves the choice to each of them.",
    fix=f"read with GET_TILING_DATA_WITH_STRUCT, or compile with -D{USERS_CHOICE}=Name",
)


class Group(Struct, frozen=True):
    """The SoCs on which an op has the same registered structs."""

    registered: Registered
    kernel_files: list[tuple[str | None, str | None]]
    """Each SoC with its `opFile`."""


class OpJob(Struct, frozen=True):
    type: str
    name: str
    folder: str
    entries: list[str]
    """The kernel files that could be its entry."""
    choosers: list[str]
    """As in the survey of its folder."""
    groups: list[Group]


def make_headers(tree: Tree, op: OpJob) -> tuple[Headers, list[Finding]]:
    headers = Headers()
    socs_of: dict[Finding, list[str | None]] = defaultdict(list)
    kernels = _Kernels(tree, op)
    for group in op.groups:
        structs = None
        same: dict[Contents, list[str | None]] = defaultdict(list)
        for soc, kernel_file in group.kernel_files:
            findings = list(group.registered.findings)
            try:
                structs = structs or group.registered.laid_out()
                if not any(finding.fails for finding in findings):
                    mentions = kernels.mentions(soc, kernel_file, bool(structs))
                    whole = Contents(structs, group.registered.default)
                    if contents := _choose(op.type, whole, mentions, findings):
                        same[contents].append(soc)
            except InputError as error:
                findings.append(error.finding)
            for finding in dict.fromkeys(findings):
                socs_of[finding].append(soc)
        for contents, socs in same.items():
            headers.add(op.type, op.name, socs, contents)
    total = sum(len(group.kernel_files) for group in op.groups)
    return headers, [
        replace(finding, op=op.type, soc=soc)
        for finding, socs in socs_of.items()
        for soc in (socs if len(socs) < total else [None])
    ]


class _Kernels:
    def __init__(self, tree: Tree, op: OpJob) -> None:
        self._tree, self._op = tree, op
        self._by_cmake: dict[str | None, str] | None = None
        self._kernels: dict[str, Kernel] = {}

    def mentions(self, soc: str | None, kernel_file: str | None, registered: bool) -> list[Mention]:
        entry = self._entry(soc, kernel_file)
        if entry is None:
            return []
        kernel = self._kernels.setdefault(entry, Kernel(self._tree, entry))
        mentions = kernel.mentions(soc, follow=False)
        # Includes are most of a kernel's text, and the entry file nearly always says enough.
        if any(m.kind in (Kind.DEFAULT, Kind.NO_DEFAULT) and not m.branches for m in mentions):
            return mentions
        if registered and mentions and set(self._op.choosers) <= set(self._op.entries):
            return mentions
        return kernel.mentions(soc, follow=True)

    def _entry(self, soc: str | None, kernel_file: str | None) -> str | None:
        op = self._op
        if self._by_cmake is None:
            in_doubt = len(op.entries) > 1
            self._by_cmake = named_by_cmake(self._tree, op.folder, op.name) if in_doubt else {}
        by_cmake = self._by_cmake.get(soc) or self._by_cmake.get(None)
        return by_cmake or named_by_convention(op.entries, kernel_file, op.name, soc)


def _choose(
    op_type: str, registered: Contents, mentions: list[Mention], findings: list[Finding]
) -> Contents | None:
    """The header's contents; None for an op without tiling data."""
    choices = [m for m in mentions if m.kind in (Kind.DEFAULT, Kind.NO_DEFAULT)]
    defaults = [m for m in choices if m.kind is Kind.DEFAULT]
    # Two defaults cannot both be compiled, so one that always is rules the others out.
    defaults = [m for m in defaults if not m.branches] or defaults
    reads = [m for m in mentions if m.kind in (Kind.READ, Kind.NAMED_READ)]
    from_host = [read for read in reads if all(map(read.excludes, choices))]
    if not (choices or reads or registered.structs):
        return None

    plain = [read for read in reads if read.kind is Kind.READ]
    plain_from_host = [read for read in from_host if read.kind is Kind.READ]
    if plain_from_host and not registered.default and not defaults:
        message = f"the kernel reads tiling data, but no struct is registered for {quoted(op_type)}"
        raise UNREGISTERED.error(plain_from_host[0].location, message)
    if not choices:
        return replace(registered, default=registered.default or USERS_CHOICE)

    used = [m for m in defaults if not all(map(m.excludes, plain))] or defaults
    names = list(dict.fromkeys(m.subject or USERS_CHOICE for m in used))
    if plain_from_host and registered.default and registered.default not in names:
        names.append(registered.default)
    default = None if not names else names[0] if len(names) == 1 else USERS_CHOICE
    if plain and default == USERS_CHOICE:
        listed = " or ".join(quoted(name) for name in names[:4] if name != USERS_CHOICE)
        message = (
            f"the struct of GET_TILING_DATA depends on the build: {listed or 'a macro names it'}"
        )
        findings.append(DEFAULT_UNDECIDED.at(plain[0].location, message, see=used[0].location))
    records_sizes = any(m.kind is Kind.NO_DEFAULT for m in choices)
    return Contents(registered.structs if from_host else (), default, records_sizes)
