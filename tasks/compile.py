"""A task for vendors that configure a build command."""

from prefect import State

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task
from oppflow.tasks.step import perform


@build_task("compile")
def compile_kernels(vendor: VendorBuild) -> State[VendorBuild]:
    """Run the project's own build for each SoC, compiling only the kernels that are not cached."""
    return perform(vendor, "compile")
