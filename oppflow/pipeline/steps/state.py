"""What the steps have learnt about a vendor so far."""

from msgspec import Struct, field

from oppflow.core.outputs import Output
from oppflow.kernels.listed import ListedKernel
from oppflow.kernels.model import KernelRecord
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.pipeline.plan import Vendor
from oppflow.publish.selection import Contents
from oppflow.reports.phrases import plural
from oppflow.reports.record import LayoutRecord
from oppflow.vendors.inventory import Inventory
from oppflow.vendors.walk import Listing
from oppflow.work.file_state import Stamps


class Known(Struct):
    vendor: Vendor
    stamps: Stamps
    installed: bool = False
    listing: Listing = field(default_factory=Listing)
    inventory: Inventory = field(default_factory=lambda: Inventory({}, [], []))
    entries: list[RenderedOpInfo] = []
    listed: list[ListedKernel] = []
    contents: Contents = field(default_factory=Contents)
    layouts: list[LayoutRecord] = []
    kernels: list[KernelRecord] = []
    headers: list[Output] = []
    torch_functions: dict[str, list[str]] = {}
    notes: list[str] = []

    def folder(self, area: str = "vendors") -> str:
        """The vendor's own folder in one area of the output."""
        return f"{area}/{self.vendor.name}"


def tally(*counts: tuple[int, str]) -> str:
    """`tally((2, "op"), (0, "kernel"), (1, "header"))` is "2 ops, 1 header"."""
    return ", ".join(plural(count, noun) for count, noun in counts if count)
