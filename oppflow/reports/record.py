"""The run record: the one versioned account of a build, from which every report derives.

Records outlive releases. Add fields with defaults; anything else needs a new `FORMAT_VERSION` and a
migration.
"""

from typing import Literal, get_args

from msgspec import Struct

from oppflow.core.findings import Commit, Finding, Severity
from oppflow.core.omissions import Omission
from oppflow.core.tensors import TensorRecord

FORMAT_VERSION = 2
TREND_RUNS = 30

STEPS = ("discover", "convert", "compile", "keys", "tiling", "registry", "launch")
"""In order."""
USUAL_STEPS = ("discover", "convert", "keys", "tiling")
"""The steps that every vendor has."""
FETCH = "fetch"
"""The step that comes before all those, for a vendor with a `git` setting."""

Status = Literal["passed", "failed", "skipped"]
"""A skipped vendor was not part of this run; its record repeats what was last known."""

Loss = Literal["op-removed", "soc-removed", "dtypes-removed"]
ChangeKind = Literal[Loss, "layout-changed", "op-added", "soc-added", "dtypes-added"]


class StepRecord(Struct, frozen=True):
    name: str
    seconds: float = 0.0
    ran: int = 0
    """Units of work done in this run."""
    reused: int = 0
    summary: str = ""
    """What the step yielded, such as "12 ops for 2 SoCs"."""
    rebuilt: dict[str, list[str]] = {}
    """The rebuilt units by reason:  {"a.h changed": ["op_host/a_def.cpp"]}."""
    idle: bool = False
    """The vendor has nothing for this step."""

    @property
    def cached(self) -> bool:
        return self.ran == 0 and not self.idle


class OpRecord(Struct, frozen=True, gc=False):
    """One cell of the support matrix. `soc` is "cpu" for a CPU op."""

    name: str
    soc: str
    dtypes: tuple[str, ...]
    tensors: tuple[TensorRecord, ...] = ()
    path: str = ""
    """The file that declares it."""
    unchecked: bool = False
    """This run did not look at it or could not read it, so this is what was last known."""

    @property
    def cell(self) -> tuple[str, str]:
        return self.name, self.soc


class KernelCount(Struct, frozen=True, gc=False):
    """The kernels of one op on one SoC."""

    op: str
    soc: str
    planned: int = 0
    keyless: int = 0
    """Of the planned ones."""
    compiled: int = 0


class Change(Struct, frozen=True):
    """A difference in what a vendor supports, since its previous run."""

    kind: ChangeKind
    op: str
    soc: str
    detail: str = ""
    commit: Commit | None = None
    candidates: tuple[Commit, ...] = ()
    """As in `Finding`."""

    @property
    def is_loss(self) -> bool:
        return self.kind in get_args(Loss)


class LayoutRecord(Struct, frozen=True, gc=False):
    op: str
    soc: str
    struct: str
    size: int
    fingerprint: str
    fields: str = ""
    """The offset, size, type and name of each: "0 4 uint32_t rows;8 16 int64_t shape[2]"."""

    @property
    def place(self) -> tuple[str, str, str]:
        return self.op, self.soc, self.struct


class PackageRecord(Struct, frozen=True):
    kind: Literal["installable", "incomplete", "metadata only"]
    """An incomplete package has some libraries; one of metadata has none."""
    lacks: list[str]
    """What its ops need and it does not hold, in words."""


class SourceLinks(Struct, frozen=True):
    """How the addresses of a vendor's sources start, on the site that hosts them."""

    commit: str
    """A commit's id follows."""
    file: str
    """A path from the vendor's root follows, and then perhaps "#L" and a line."""


class KernelTime(Struct, frozen=True):
    name: str
    soc: str
    seconds: float


class CompileRecord(Struct, frozen=True):
    """What the project's own build did, in this run. `compile.json` lists every kernel."""

    socs: list[str] = []
    planned: int = 0
    hits: int = 0
    misses: int = 0
    failed: int = 0
    mismatches: int = 0
    """Hits that were compiled again, and came out differently."""
    seconds_compiling: float = 0.0
    """The sum over all kernels that were not hits, however many ran at once."""
    seconds_saved: float = 0.0
    """The same for the hits, as they took when they were compiled."""
    why_missed: dict[str, list[str]] = {}
    """The kernels by reason, the commonest reason first."""
    slowest: list[KernelTime] = []
    """Of those that were compiled."""
    installers: list[str] = []
    """Those that were published, from the output folder."""


class VendorRecord(Struct, frozen=True):
    name: str
    root: str
    """Absolute. The paths of findings start here."""
    status: Status
    revision: str | None = None
    """The full id of the commit that was built, if the root lies in a git repository."""
    uncommitted: bool = False
    """The root has changes that `revision` lacks."""
    links: SourceLinks | None = None
    published: bool = False
    """Whether the output folder now holds this run's result."""
    written: int = 0
    """Files that publishing added, replaced or removed."""
    package: PackageRecord | None = None
    """What is now published. None if this run published nothing."""
    compile: CompileRecord | None = None
    left_out: list[str] = []
    """The ops that `keep_going` did not publish, as "Op" or "Op (soc)"."""
    omitted: list[Omission] = []
    """The ops that the sources name and the package has no op-info for, each with the reason."""
    steps: list[StepRecord] = []
    findings: list[Finding] = []
    ops: list[OpRecord] = []
    layouts: list[LayoutRecord] = []
    kernels: int = 0
    kernel_counts: list[KernelCount] = []
    headers: int = 0
    torch_functions: dict[str, list[str]] = {}
    """By op type, the torch functions that it may serve."""
    notes: list[str] = []

    compared: bool = False
    """Whether there was an earlier run. If not, no finding is marked new."""
    fixed: list[Finding] = []
    changes: list[Change] = []
    unchecked: list[Finding] = []
    """Earlier findings that this run did not look at or could not read: not confirmed or fixed."""

    @property
    def unchecked_errors(self) -> int:
        """Known errors that play no part in this run's status."""
        earlier = self.findings if self.status == "skipped" else []
        return sum(finding.fails for finding in earlier + self.unchecked)

    def count(self, severity: Severity) -> int:
        """Findings of this severity that the baseline does not accept."""
        return sum(f.severity is severity and not f.baselined for f in self.findings)

    def count_known(self, severity: Severity) -> int:
        """The same, with those that were not rechecked."""
        earlier = sum(f.severity is severity and not f.baselined for f in self.unchecked)
        return self.count(severity) + earlier


class Shadowed(Struct, frozen=True):
    """An op that several vendors of the build define for one SoC."""

    op: str
    soc: str
    winner: str
    losers: list[str]


class TrendPoint(Struct, frozen=True):
    run: str
    started: str
    vendor: str
    status: Status
    errors: int
    warnings: int


class RunRecord(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    id: str
    started: str
    """ISO 8601, UTC."""
    seconds: float
    oppflow_version: str
    socs: list[str] = []
    ops: list[str] = []
    """With `socs`, what the run was narrowed to; empty for everything."""
    vendors: list[VendorRecord]
    shadowed: list[Shadowed] = []
    trend: list[TrendPoint] = []
    """Recent runs, oldest first, this one included."""

    @property
    def failed(self) -> list[VendorRecord]:
        return [vendor for vendor in self.vendors if vendor.status == "failed"]

    @property
    def passed(self) -> bool:
        return not self.failed
