"""A task for vendors that configure a torch_npu registry."""

from prefect import State

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task
from oppflow.tasks.step import perform


@build_task("torch registry")
def torch_registry(vendor: VendorBuild) -> State[VendorBuild]:
    """Merge the plugin's functions into the native ones, for one version of torch."""
    return perform(vendor, "registry")
