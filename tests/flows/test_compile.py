"""A vendor that is compiled, through the real flow."""

import psutil
import pytest

from tests.flows.stage import FOUR, all_end, eventually
from tests.pipeline.test_compile import BUILD, Forge

pytestmark = pytest.mark.xdist_group("compile")


def test_the_compile_task_reports_its_kernels_and_a_cancel_ends_its_command(stage):
    forge = Forge(stage.folder, None)
    # The pause lets the progress be told.
    forge.configure(command=f"sleep 2; {BUILD}")
    _, api = stage.serve(forge.config)
    run = api.finished(api.trigger())
    assert run["state_type"] == "COMPLETED"
    names = [f"forge: {task}" for task in (*FOUR[:2], "compile", *FOUR[2:])]
    assert list(api.states(run)) == [*names, "publish", "reports"]
    artifacts = api.artifacts(run)
    assert "Slowest kernels" in artifacts["build-summary"]["data"]
    assert (artifacts[None]["type"], artifacts[None]["data"]) == ("progress", 100)

    before, pid = forge.published(), stage.folder / "pid"
    forge.configure(command="sleep 300 & echo $! > ../pid; wait")
    build = stage.start("oppflow", "build", "-c", forge.config)
    sleeper = psutil.Process(int(eventually(lambda: pid.exists() and pid.read_text())))
    eventually(lambda: "forge: compile: 0 of " in build.err)
    build.process.terminate()
    assert build.wait() != 0
    assert all_end([sleeper])
    assert forge.published() == before
