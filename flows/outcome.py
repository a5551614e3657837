"""What a run of the flow is asked for and called, and the state that it ends in."""

from collections.abc import Sequence
from typing import cast

from coolname.data import config as word_lists
from msgspec.structs import replace
from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from oppflow.core.findings import UsageError, printable
from oppflow.core.wording import op_on_socs, some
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


def split_at_commas(request: Request) -> Request:
    """People type several names into one field of the UI's form, as on the command line."""

    def names(items: Sequence[str]) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, ",".join(items).split(","))))

    return replace(
        request, vendors=names(request.vendors), socs=names(request.socs), ops=names(request.ops)
    )


def run_name() -> str:
    given = flow_run.get_name()
    if given and not is_random_name(given):
        return given
    return name_for(Request(**flow_run.get_parameters()))


def is_random_name(name: str) -> bool:
    """Prefect does not record who named a run. Its own names are coolname's, as "brave-otter"."""
    lists = cast(dict[str, dict[str, list[str]]], word_lists)
    words = {word for entry in lists.values() for word in entry.get("words", ())}
    first, _, second = name.partition("-")
    return first in words and second in words


def name_for(request: Request) -> str:
    """Such as "nimbus, basalt (ScaleShift on ascend910b)"."""
    request = split_at_commas(request)
    try:
        names = [vendor.name for vendor in make_plan(request).selected]
    except (UsageError, OSError):  # The run itself will say why.
        return "cannot start"
    scope = op_on_socs(some(request.ops, MAX_NAMED), request.socs)
    name = some(names, MAX_NAMED) + (f" at {request.ref}" if request.ref else "")
    return printable(name + (f" ({scope})" if scope else ""))[:200]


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
