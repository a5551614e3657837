"""The task that only a failed vendor has.

A step that finds errors has done its job, and the next still runs, so that one run finds
everything. This is the red box at the end of the chain.
"""

from prefect import State, get_run_logger
from prefect.states import Failed

from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.reports import phrases
from oppflow.reports.terminal import findings_text
from oppflow.tasks.base import build_task

MAX_LOGGED = 10


@build_task("failed")
def reject(vendor: VendorBuild) -> State[VendorBuild]:
    """Show the first errors of a vendor that failed."""
    errors = [finding for finding in vendor.record.findings if finding.fails]
    text = findings_text(errors, "", colour=False, limit=MAX_LOGGED)
    get_run_logger().error("%s failed:\n%s", vendor.name, text.rstrip())
    return Failed(message=f"{phrases.tally(errors)}; {phrases.outcome(vendor.record)}", data=vendor)
