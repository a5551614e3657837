"""A vendor's fourth task."""

from prefect import State

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task
from oppflow.tasks.step import perform


@build_task("tiling headers")
def tiling_headers(vendor: VendorBuild) -> State[VendorBuild]:
    """Lay out the tiling structs, and generate each op's header."""
    return perform(vendor, "tiling")
