"""The build flow."""

from collections.abc import Sequence

from prefect import State, flow
from pydantic import PositiveInt

from oppflow.core.defines import WrittenDefines
from oppflow.core.findings import UsageError
from oppflow.core.policy import Profile
from oppflow.flows.alerts import send_alerts
from oppflow.flows.liveness import alive
from oppflow.flows.outcome import failure, run_name, split_at_commas, verdict
from oppflow.kernels.codes import KeyFormat
from oppflow.pipeline.build import Build
from oppflow.pipeline.plan import Request, make_plan
from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.reports.record import RunRecord
from oppflow.tasks.base import announce
from oppflow.tasks.compile import compile_kernels
from oppflow.tasks.convert import validate_and_convert
from oppflow.tasks.discover import discover
from oppflow.tasks.fetch import fetch
from oppflow.tasks.keys import insert_keys
from oppflow.tasks.launch import launch_plans
from oppflow.tasks.publish import publish
from oppflow.tasks.registry import torch_registry
from oppflow.tasks.rejection import reject
from oppflow.tasks.reports import write_reports
from oppflow.tasks.tiling import tiling_headers


@flow(
    description="Check each vendor, build its package and tiling headers, and write the reports.",
    flow_run_name=run_name,
    persist_result=False,
    on_completion=[send_alerts],
    on_failure=[send_alerts],
    on_crashed=[send_alerts],
)
def build(
    vendors: Sequence[str] = (),
    socs: Sequence[str] = (),
    ops: Sequence[str] = (),
    force: bool = False,
    keep_going: bool = False,
    config: str | None = None,
    roots: Sequence[str] = (),
    out: str | None = None,
    profile: Profile | None = None,
    key_format: KeyFormat | None = None,
    baseline: str | None = None,
    archive: bool = False,
    jobs: PositiveInt | None = None,
    dask: str | None = None,
    defines: WrittenDefines | None = None,
    ref: str | None = None,
) -> State[RunRecord]:
    """Returns the run record. Raises `BuildFailed`, or `UsageError` if it could not run.

    Args:
        vendors: Only these vendors, separated by commas. Leave it empty for all.
        socs: Only these SoCs, such as ascend910b. The rest of each package stays as it is.
        ops: Only these ops, such as ScaleShift. The rest of each package stays as it is.
        force: Ignore the cache.
        keep_going: Publish the ops that passed, even if others have errors.
        config: The configuration file, read afresh for each run. What follows overrides it.
        roots: Folders to build in place of the configured vendors.
        out: The output folder.
        profile: How strictly to judge.
        key_format: The form of the simplified keys that are inserted.
        baseline: The file of accepted findings.
        archive: Also write each package as a tar.gz.
        jobs: How many worker processes to use.
        dask: The address of a Dask scheduler to do the work.
        defines: The macros of the projects' builds, by name. Null means known to be undefined.
        ref: Build this branch, tag or commit of the git vendors, below refs/, with no alert.
    """
    request = split_at_commas(Request(**locals()))
    try:
        with alive(), Build.opened(make_plan(request), announce) as run:
            for vendor in run.vendors:
                with vendor.guarded():
                    _chain(vendor)
            published = publish(run, run.vendors)
            for vendor in run.vendors:
                if vendor.record.status == "failed":
                    reject(vendor)
            return verdict(write_reports(published))
    except (UsageError, OSError) as error:
        return failure(error)


def _chain(vendor: VendorBuild) -> None:
    # Tasks are called, not submitted: each uses every core, and a submitted one ignores SIGTERM.
    if vendor.source.remote:
        fetch(vendor)
        if not vendor.source.revision:
            return
    vendor = discover(vendor).result()
    vendor = validate_and_convert(vendor).result()
    if "compile" in vendor.steps:
        vendor = compile_kernels(vendor).result()
    vendor = insert_keys(vendor).result()
    vendor = tiling_headers(vendor).result()
    if "registry" in vendor.steps:
        vendor = torch_registry(vendor).result()
    if "launch" in vendor.steps:
        launch_plans(vendor)
