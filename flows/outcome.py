"""What a run of the flow is called, and the state that it ends in."""

from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from oppflow.core.findings import UsageError, printable
from oppflow.pipeline.plan import Request, make_plan
from oppflow.reports import phrases
from oppflow.reports.record import RunRecord

MAX_NAMED = 4


class BuildFailed(Exception):
    """Some vendors had errors. The others were published, and the reports are written."""

    def __init__(self, record: RunRecord) -> None:
        super().__init__(record)
        self.record = record

    def __str__(self) -> str:
        return phrases.headline(self.record)


def run_name() -> str:
    return name_for(Request(**flow_run.get_parameters()))


def name_for(request: Request) -> str:
    """Such as "nimbus, basalt (ScaleShift on ascend910b)"."""
    try:
        names = [vendor.name for vendor in make_plan(request).selected]
    except (UsageError, OSError):  # The run itself will say why.
        return "cannot start"
    scope = phrases.subject(phrases.some(request.ops, MAX_NAMED), request.socs)
    return printable(phrases.some(names, MAX_NAMED) + (f" ({scope})" if scope else ""))[:200]


def verdict(record: RunRecord) -> State[RunRecord]:
    if record.passed:
        return Completed(message=phrases.headline(record), data=record)
    return failure(BuildFailed(record))


def failure(error: Exception) -> State[RunRecord]:
    """Raising the error would bury its message under a traceback. Callers still get it raised."""
    return Failed(message=str(error), data=error)


def record_of(state: State[RunRecord]) -> RunRecord | None:
    """None if the build did not reach its end, or ran in another process."""
    result = getattr(state.data, "result", None)
    if isinstance(result, BuildFailed):
        return result.record
    return result if isinstance(result, RunRecord) else None
