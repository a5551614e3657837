"""A vendor's second task."""

from prefect import State

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task
from oppflow.tasks.step import perform


@build_task("validate and convert")
def validate_and_convert(vendor: VendorBuild) -> State[VendorBuild]:
    """Check op-info files, op definitions and binary configs, and make the op-info JSON."""
    return perform(vendor, "convert")
