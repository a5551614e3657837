"""Closing the runs whose process was killed. They would look alive for ever, and block the next."""

from uuid import UUID

from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun, StateType
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.states import Crashed

from oppflow.flows import alerts, liveness
from oppflow.flows.build import build

_UNFINISHED = {
    "state": {"type": {"any_": [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]}}
}


def close_runs(deployment: UUID, *, is_own_server: bool) -> None:
    """Close the deployment's dead runs. On oppflow's own server, also those started by hand."""
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [build.name]}}),
            flow_run_filter=FlowRunFilter.model_validate(_UNFINISHED),
        )
        alive = liveness.living_runs()
        for run in runs:
            if str(run.id) in alive:
                continue
            if run.deployment_id == deployment:
                state = _crash(client, run, "oppflow serve was killed, or its machine went down")
                alerts.send_alerts(build, run, state)
            elif run.deployment_id is None and is_own_server:
                # No alert: the build may have finished, and said so in its terminal.
                _crash(client, run, "the build was killed, or lost its server")


def _crash(client: SyncPrefectClient, run: FlowRun, message: str) -> State[None]:
    """The tasks come first, so that they are found again if this is interrupted."""
    of_run = _UNFINISHED | {"flow_run_id": {"any_": [run.id]}}
    for task in client.read_task_runs(task_run_filter=TaskRunFilter.model_validate(of_run)):
        client.set_task_run_state(task.id, Crashed(message=message), force=True)
    state: State[None] = Crashed(message=message)
    client.set_flow_run_state(run.id, state, force=True)
    return state
