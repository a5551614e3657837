"""Validate AKG launch metadata, and run the sweeps that the vendor configures."""

from oppflow.launch.project import check_launches
from oppflow.launch.settings import LaunchSettings
from oppflow.pipeline.steps.state import Known, tally
from oppflow.vendors.kinds import Kind
from oppflow.work.cached_work import CachedWork


def run(known: Known, work: CachedWork) -> str:
    settings = known.vendor.config.launch or LaunchSettings()
    kernels = check_launches(work, known.inventory.of(Kind.LAUNCH), settings)
    return tally((kernels, "kernel"), (len(settings.sweeps), "sweep"))
