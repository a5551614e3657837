"""What the steps return. Each result's defaults are those of a step that found nothing."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from oppflow.checks.base import NotChecked
from oppflow.compile.model import KernelOutcome
from oppflow.core.omissions import Omission
from oppflow.core.socs import Soc, soc_label
from oppflow.kernelplan.model import KernelPlan
from oppflow.kernels.listed import ListedKernel
from oppflow.kernels.model import KernelRecord
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.ops.index import OpIndex
from oppflow.ops.sources import OpSources
from oppflow.pipeline.plan import Vendor
from oppflow.publish.compiled import CompiledPackages
from oppflow.publish.selection import Contents
from oppflow.reports.record import STEPS, CompileRecord, KernelCount, LayoutRecord, OpRecord
from oppflow.vendors.inventory import Inventory
from oppflow.vendors.project_socs import ProjectSocs
from oppflow.vendors.walk import Listing, matcher


class CarriedPackage(Struct, frozen=True):
    """A finished package below the vendor's root. Its paths start at that root."""

    folder: str
    listing: Listing
    kernels: list[str]
    op_info: list[RenderedOpInfo]


class StepResult(Struct, frozen=True, kw_only=True):
    summary: str = ""
    """What it yielded, in a line. Empty if it had nothing to do."""
    contents: Contents = field(default_factory=Contents)
    """What it adds to the vendor's output."""
    index: OpIndex | None = None
    """Set if it learnt more about the ops."""
    package: CarriedPackage | None = None
    """Set if it ships a package that the project's own build made."""

    omitted: list[Omission] = []
    """The ops that the package lacks, and that no earlier step listed."""
    notes: list[str] = []


class DiscoverResult(StepResult, frozen=True):
    installed: bool = False
    listing: Listing = field(default_factory=Listing)
    inventory: Inventory = Inventory({}, [])
    socs: ProjectSocs = ProjectSocs()
    unbuilt_ops: list[Omission] = []
    """Ops defined in folders that the project's build leaves out, and perhaps in others too."""


class ConvertResult(StepResult, frozen=True):
    listed: list[ListedKernel] = []
    is_complete: bool = False
    """Every input that could declare an op was read."""
    not_checked: list[NotChecked] = []


class CompileResult(StepResult, frozen=True):
    record: CompileRecord | None = None
    """None if no command ran."""
    socs: list[Soc] = []
    """The SoCs whose kernels in `package` this run compiled."""
    outcomes: dict[Soc, list[KernelOutcome]] = {}
    packages: CompiledPackages | None = None


class KeysResult(StepResult, frozen=True):
    kernels: list[KernelRecord] = []
    plan: KernelPlan | None = None


class TilingResult(StepResult, frozen=True):
    layouts: list[LayoutRecord] = []
    users: dict[str, set[str]] = {}
    """For each file that declares tiling data, the op types that need it."""


class RegistryResult(StepResult, frozen=True):
    torch_functions: dict[str, list[str]] = {}


class Results(Struct, frozen=True):
    """A vendor, and a member for each of `STEPS`."""

    vendor: Vendor
    discover: DiscoverResult = DiscoverResult()
    convert: ConvertResult = ConvertResult()
    compile: CompileResult = CompileResult()
    keys: KeysResult = KeysResult()
    tiling: TilingResult = TilingResult()
    registry: RegistryResult = RegistryResult()
    launch: StepResult = StepResult()

    @property
    def all(self) -> list[StepResult]:
        return [getattr(self, step) for step in STEPS]

    @property
    def index(self) -> OpIndex:
        return next((r.index for r in reversed(self.all) if r.index), OpIndex(OpSources()))

    @property
    def package(self) -> CarriedPackage | None:
        return next((r.package for r in reversed(self.all) if r.package), None)

    @property
    def plan(self) -> KernelPlan:
        return self.keys.plan or KernelPlan()

    @property
    def kernel_counts(self) -> list[KernelCount]:
        kernels = self.plan.kernels
        planned = Counter((k.op, soc_label(k.soc)) for k in kernels)
        keyless = Counter((k.op, soc_label(k.soc)) for k in kernels if not k.keys)
        compiled = Counter((k.op, soc_label(k.soc)) for k in self.keys.kernels)
        pairs = sorted(planned.keys() | compiled.keys())
        return [KernelCount(*pair, planned[pair], keyless[pair], compiled[pair]) for pair in pairs]

    @property
    def shipped_op_info(self) -> Sequence[RenderedOpInfo]:
        """That of a carried package if there is one, else that of the sources."""
        return self.package.op_info if self.package else self.index.op_info

    @property
    def op_records(self) -> list[OpRecord]:
        """A compiled vendor has only the SoCs that it compiles, also when the compile fails."""
        socs = self.vendor.config.compile.socs if self.vendor.config.compile else []
        return [
            OpRecord(
                i.name, soc_label(i.soc, is_cpu=i.is_cpu), i.dtypes, i.tensors, i.location.path
            )
            for i in self.shipped_op_info
            if self.package or not socs or i.soc in (*socs, None)
        ]

    @property
    def contents(self) -> Contents:
        return Contents.joined(result.contents for result in self.all)

    @property
    def omitted(self) -> list[Omission]:
        return [omission for result in self.all for omission in result.omitted]

    @property
    def declares_ops(self) -> bool:
        """If not, as in a tree of kernels, another package holds the op-info."""
        return bool(self.index.op_info or self.index.sources.definitions)

    def folder(self, area: str = "vendors") -> str:
        """The vendor's own folder in one area of the output."""
        return f"{area}/{self.vendor.name}"


def wanted_by(vendor: Vendor) -> Callable[[str], bool] | None:
    """Which paths are the vendor's inputs; None for all."""
    include, only = vendor.config.include, vendor.only
    if not include and not only:
        return None
    included = matcher(include)
    return lambda path: (not only or path in only) and (not include or included(path))
