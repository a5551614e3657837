"""A vendor's third task."""

from prefect import State

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task
from oppflow.tasks.step import perform


@build_task("insert keys")
def insert_keys(vendor: VendorBuild) -> State[VendorBuild]:
    """Check the kernels, and give the package's copy of each its simplified key."""
    return perform(vendor, "keys")
