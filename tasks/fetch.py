"""The first task of a vendor that has a `git` setting."""

from prefect import State, get_run_logger
from prefect.states import Completed, Failed

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.tasks.base import build_task


@build_task("fetch")
def fetch(vendor: VendorBuild) -> State[VendorBuild]:
    """Bring oppflow's checkout of the vendor's repository up to date."""
    if not vendor.fetch():
        return Failed(message=vendor.record.findings[0].message, data=vendor)
    get_run_logger().info("%s: fetch: %s", vendor.name, vendor.record.steps[0].summary)
    return Completed(data=vendor)
