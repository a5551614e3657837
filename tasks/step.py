"""One step of the pipeline, as the body of a task."""

from collections.abc import Iterator

from prefect import State, get_run_logger
from prefect.states import Completed

from oppflow.core.findings import printable
from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.reports.record import StepRecord
from oppflow.tasks.progress import shown_progress
from oppflow.work.cached_work import CachedWork

MAX_NAMED = 5


def perform(vendor: VendorBuild, name: str) -> State[VendorBuild]:
    """Run the step, and return the vendor. After its last step, its status is known."""
    log, label = get_run_logger(), f"{vendor.name}: {name}"
    with shown_progress(label) as progress:
        step = vendor.run(name, progress)
    log.info("%s: %s", label, "\n  ".join(map(printable, _log_lines(step))))
    if name == vendor.steps[-1]:
        vendor.conclude()
    return Completed(name="Cached" if step.cached else "Completed", data=vendor)


def _log_lines(step: StepRecord) -> Iterator[str]:
    """What the step yielded, and why it did any of it again."""
    yield step.summary
    if step.ran and step.reused:
        yield f"{step.ran:,} rebuilt, {step.reused:,} from the cache"
    for reason, names in step.rebuilt.items():
        shown = ", ".join(names[:MAX_NAMED]) + (", ..." if names[MAX_NAMED:] else "")
        yield reason if reason == CachedWork.FIRST_RUN else f"{reason}: {shown}"
