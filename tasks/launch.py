"""A task for vendors that have AKG kernels."""

from prefect import State

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task
from oppflow.tasks.step import perform


@build_task("launch plans")
def launch_plans(vendor: VendorBuild) -> State[VendorBuild]:
    """Check the launch metadata, and sweep the configured shapes."""
    return perform(vendor, "launch")
