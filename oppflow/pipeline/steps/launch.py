"""Validate AKG launch metadata, and run the sweeps that the vendor configures."""

from oppflow.core.wording import counted
from oppflow.launch.project import check_launches
from oppflow.launch.settings import LaunchSettings
from oppflow.pipeline.steps.state import Results, StepResult
from oppflow.vendors.kinds import Kind
from oppflow.work.cached_work import CachedWork


def run(earlier: Results, work: CachedWork) -> StepResult:
    settings = earlier.vendor.config.launch or LaunchSettings()
    kernels = check_launches(work, earlier.discover.inventory.of(Kind.LAUNCH), settings)
    return StepResult(summary=counted((kernels, "kernel"), (len(settings.sweeps), "sweep")))
