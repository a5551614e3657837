"""A vendor's first task."""

from prefect import State

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task
from oppflow.tasks.step import perform


@build_task("discover")
def discover(vendor: VendorBuild) -> State[VendorBuild]:
    """Find the vendor's files, and recognise each by its content."""
    return perform(vendor, "discover")
