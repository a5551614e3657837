"""One step of the pipeline, as the body of a task."""

from prefect import State, get_run_logger
from prefect.states import Completed

from oppflow.core.findings import printable
from oppflow.pipeline.vendor_build import VendorBuild
from oppflow.reports import phrases
from oppflow.tasks.progress import shown_progress


def perform(vendor: VendorBuild, name: str) -> State[VendorBuild]:
    """Run the step, and hand the vendor on. Its last step also publishes its output."""
    with shown_progress(f"{vendor.name}: {name}") as progress:
        step = vendor.run(name, progress)
    lines = [f"{step.summary} ({step.ran:,} done, {step.reused:,} from the cache)"]
    lines += [f"{reason}: {', '.join(names)}" for reason, names in step.rebuilt.items()]
    if name == vendor.steps[-1]:
        vendor.publish()
        lines.append(f"{vendor.name}: {phrases.outcome(vendor.record)}")
    for line in lines:
        get_run_logger().info("%s", printable(line))
    return Completed(
        name="Cached" if step.cached else "Completed", message=printable(step.summary), data=vendor
    )
