"""Builds against one running `oppflow serve`."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from types import SimpleNamespace

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from oppflow.tasks import TELEMETRY_OFF
from tests.flows.stage import FOUR, all_end, eventually, slow_ops
from tests.repositories import commit
from tests.samples import INI, OP_INFO, broken_ini, built, ini, last_run, op_files, ops_in
from tests.support import REPOSITORY, write_files

pytestmark = pytest.mark.xdist_group("served")

EVERY_FIVE_SECONDS = {"cron": "* * * * * */5", "timezone": "Asia/Shanghai"}
HOOK = "custom-webhook/test"


def pause(api, deployment):
    api.call("POST", f"deployments/{deployment['id']}/pause_deployment")
    for late in api.find("flow_runs", flow_runs={"state": {"type": {"any_": ["SCHEDULED"]}}}):
        api.http.delete(f"flow_runs/{late['id']}")


@pytest.fixture(scope="module")
def served(stage):
    """It has made one scheduled run, and its schedule has since been paused."""
    vendors = {"alpha": op_files("A"), "beta": op_files("B")}
    config = stage.configure("main", vendors, schedule=EVERY_FIVE_SECONDS, alerts=[{"block": HOOK}])
    command, api = stage.serve(config)
    deployment = api.deployment()
    first = eventually(lambda: api.named("alpha, beta"))[0]
    pause(api, deployment)
    return SimpleNamespace(
        command=command, api=api, config=config, deployment=deployment, first=api.finished(first)
    )


@pytest.fixture(scope="module")
def api(served):
    return served.api


@pytest.fixture(scope="module")
def webhook(api):
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend([message] if self.path == "/" else [])
            self.send_response(204 if self.path == "/" else 404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        api.save_webhook("test", f"http://127.0.0.1:{server.server_port}/")
        api.save_webhook("deaf", f"http://127.0.0.1:{server.server_port}/secret")
        yield received
        server.shutdown()


@pytest.fixture
def alerts(webhook):
    webhook.clear()
    return webhook


@pytest.fixture
def slow(stage, oppflow, request):
    """A vendor with a good package, whose inputs have changed since."""
    name = request.node.name.replace("[", "-").strip("]")[-40:]
    config = stage.configure(name, {"slow": slow_ops()}, alerts=[{"block": HOOK}], jobs=2)
    assert oppflow("build", "-c", config, "--direct", "-j", 1).status == 0
    write_files(config.parent / "slow", slow_ops("float"))
    out = config.parent / "out"
    return SimpleNamespace(config=config, out=out, before=built(out))


def test_the_schedule_starts_a_run(served):
    schedule = served.deployment["schedules"][0]["schedule"]
    assert {key: schedule[key] for key in EVERY_FIVE_SECONDS} == EVERY_FIVE_SECONDS
    assert served.first["auto_scheduled"]
    assert served.first["state"]["message"] == "2 vendors passed"
    assert ops_in(served.config.parent / "out/vendors/beta" / OP_INFO) == ["B"]


def test_each_vendor_is_a_chain_of_four_tasks_that_leads_to_publishing(served, api):
    tasks = api.tasks(served.first)
    chains = [[f"{vendor}: {task}" for task in FOUR] for vendor in ("alpha", "beta")]
    assert api.states(served.first) == dict.fromkeys(
        [*chains[0], *chains[1], "publish", "reports"], "Completed"
    )
    names = {task["id"]: name for name, task in tasks.items()}
    edges = {
        (names[source["id"]], name)
        for name, task in tasks.items()
        for sources in task["task_inputs"].values()
        for source in sources
    }
    assert edges == {edge for chain in chains for edge in pairwise([*chain, "publish", "reports"])}
    assert set(api.artifacts(served.first)) == {"build-summary", "findings-alpha", "findings-beta"}


def test_the_ui_is_served_and_its_run_form_is_typed_and_described(served, api):
    ui = api.url.removesuffix("/api")
    assert ui.startswith("http://127.0.0.1:")
    assert api.http.get(f"{ui}/ui-settings").json()["api_url"] == "/api"
    assert "<html" in api.http.get(ui, follow_redirects=True).text
    fields = served.deployment["parameter_openapi_schema"]["properties"]
    assert all(field["description"] for field in fields.values())
    kinds = [fields[name]["type"] for name in ("vendors", "socs", "ops", "force")]
    assert kinds == ["array", "array", "array", "boolean"]


@pytest.mark.parametrize("origin", ["http://foreign.example", "http://127.0.0.1:1", "null"])
def test_a_page_of_another_origin_is_refused(served, api, origin):
    resume = f"deployments/{served.deployment['id']}/resume_deployment"
    assert api.http.post(resume, headers={"Origin": origin}).status_code == 403
    assert api.deployment()["paused"]
    preflight = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    assert api.http.options(resume, headers=preflight).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), events_socket(api, origin):
        pass


def events_socket(api, origin):
    url = f"ws{api.url.removeprefix('http')}/events/out"
    return connect(url, origin=origin, subprotocols=["prefect"], proxy=None)


def test_the_ui_is_answered_but_not_under_a_foreign_name(api):
    def status(name):
        host = f"{name}:{api.http.base_url.port}"
        headers = {"Host": host, "Origin": f"http://{host}"}
        return api.http.post("flows/filter", headers=headers).status_code

    assert list(map(status, ["127.0.0.1", "localhost", "foreign.example"])) == [200, 200, 403]
    with events_socket(api, api.url.removesuffix("/api")) as events:
        assert events.subprotocol == "prefect"


def test_the_schedule_can_be_switched_while_others_write(served, api):
    path = (
        f"deployments/{served.deployment['id']}/schedules/{served.deployment['schedules'][0]['id']}"
    )
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: api.http.patch(path, json={"active": n % 2 == 1}), range(20))
        assert {answer.status_code for answer in answers} == {204}
    # Any of those may have come last, and later tests need the schedule.
    api.http.patch(path, json={"active": True}).raise_for_status()


def test_a_typed_name_is_kept_and_lists_take_commas(api):
    run = api.finished(api.trigger(name="before-release", vendors=["alpha, beta"], ops=["A,B,"]))
    assert (run["name"], run["state"]["message"][:16]) == ("before-release", "2 vendors passed")


def test_telemetry_is_off_in_all_that_serve_starts(served):
    environments = [process.environ() for process in served.command.family()[1:3]]
    assert [TELEMETRY_OFF.items() <= found.items() for found in environments] == [True, True]


def test_later_runs_are_cached_and_never_overlap(served, api, alerts):
    runs = [api.trigger(), api.trigger(vendors=["beta"], ops=["B"])]
    whole, narrowed = map(api.finished, runs)
    assert list(api.states(whole).values()) == ["Cached"] * 8 + ["Completed"] * 2
    assert (narrowed["name"], narrowed["state_name"]) == ("beta (B)", "Completed")
    assert whole["end_time"] <= narrowed["start_time"]
    assert alerts == []


def test_a_bad_vendor_fails_the_run_and_alerts_while_the_other_is_published(stage, api, alerts):
    bad = op_files("B") | {f"{INI}b.ini": ini("B").replace("required", "<!channel>", 1)}
    blocks = [{"block": "custom-webhook/deaf"}, {"block": "slack-webhook/absent"}, {"block": HOOK}]
    config = stage.configure("mixed", {"Bad.1": bad, "good": op_files("A")}, alerts=blocks)
    run = api.finished(api.trigger(config=config))

    verdict = "1 of 2 vendors failed: Bad.1 (1 error)"
    assert (run["state_name"], run["state"]["message"]) == ("Failed", verdict)
    assert sorted(os.listdir(config.parent / "out/vendors")) == ["config.ini", "good"]
    tasks = api.tasks(run)
    assert [name for name in tasks if tasks[name]["state_name"] == "Failed"] == ["Bad.1: failed"]
    assert {task["run_count"] for task in tasks.values()} == {1}
    by_rule = next(a for key, a in api.artifacts(run).items() if key.startswith("by-rule-bad-1"))
    assert json.loads(by_rule["data"])[0]["errors"] > 0
    table = next(a for key, a in api.artifacts(run).items() if key.startswith("findings-bad-1"))
    assert [row["place"] for row in json.loads(table["data"])] == [f"{INI}b.ini:3"]
    assert list(json.loads(table["data"])[0].items())[1] == ("at", "b.ini:3")

    log = api.log(run)
    assert f"Bad.1 failed:\n{INI}b.ini:3: error[param-type]" in log
    assert "the alert to custom-webhook/deaf was not sent: HTTP 404\n" in log
    assert "the alert to slack-webhook/absent was not sent" in log
    assert "Traceback" not in log
    (alert,) = alerts
    assert alert["subject"] == "oppflow build failed: Bad.1, good"
    assert alert["body"].startswith(
        f"{verdict}\n\nBad.1: 1 error\n- {INI}b.ini:3: error[param-type]"
    )
    assert "‹!channel›" in alert["body"]
    assert alert["body"].endswith(run["id"])


def test_a_scheduled_run_fetches_and_its_alert_names_the_one_commit(
    served, stage, api, alerts, oppflow
):
    remote, path = stage.folder / "remote", f"{INI}a.ini"
    first = commit(remote, {path: ini("A")}, "Start")
    settings = {
        "vendors": [{"name": "fetched", "git": {"url": str(remote)}}],
        "alerts": [{"block": HOOK, "when": ["new-findings"]}],
    }
    folder = write_files(stage.folder / "blame", {"oppflow.yaml": json.dumps(settings)})
    config = str(folder / "oppflow.yaml")
    assert oppflow("build", "-c", config, "--direct", "-j", 1).status == 0
    before = commit(remote, {path: ini("A", extra="# one\n")}, "Harmless before")
    culprit = commit(remote, {path: broken_ini("A") + "# one\n"}, "Reword <!channel>")
    after = commit(remote, {path: broken_ini("A") + "# two\n"}, "Harmless after")

    deployment = f"deployments/{served.deployment['id']}"
    parameters = served.deployment["parameters"]
    api.call("PATCH", deployment, {"parameters": parameters | {"config": config}})
    api.call("POST", f"{deployment}/resume_deployment")
    try:
        run = eventually(lambda: api.named("fetched"))[0]
    finally:
        pause(api, served.deployment)
        api.call("PATCH", deployment, {"parameters": parameters})

    assert api.finished(run)["auto_scheduled"]
    body = eventually(lambda: alerts)[0]["body"]
    assert f"commit: {culprit[:12]} Reword ‹!channel› (Ada)" in body
    assert not any(other in body for other in (first[:7], before[:7], after[:7], "Harmless"))
    (row,) = json.loads(api.artifacts(run)["findings-fetched"]["data"])
    assert row["commit"].startswith(culprit[:12])


def test_losing_a_dtype_alerts_by_default(stage, api, alerts, oppflow):
    files = {f"{INI}a.ini": ini("A", "float16,float32")}
    config = stage.configure("loss", {"lossy": files}, alerts=[{"block": HOOK}])
    assert oppflow("build", "-c", config, "--direct", "-j", 1).status == 0
    write_files(config.parent / "lossy", {f"{INI}a.ini": ini("A")})
    assert api.finished(api.trigger(config=config))["state_name"] == "Completed"
    (alert,) = eventually(lambda: alerts)
    assert alert["subject"] == "oppflow build lost support: lossy"
    assert "- dtypes removed: A on ascend910b: float32" in alert["body"]


def test_a_configuration_that_broke_overnight_still_alerts(stage, api, alerts):
    config = write_files(stage.folder / "broken", {"oppflow.yaml": "vendor: []\n"}) / "oppflow.yaml"
    run = api.finished(api.trigger(config=config))
    assert (
        run["state"]["message"] == f'{config}:1: unknown setting "vendor"; did you mean "vendors"?'
    )
    assert 'unknown setting "vendor"' in eventually(lambda: alerts)[0]["body"]


def test_cancelling_leaves_no_process_and_the_last_good_package(stage, api, alerts, slow):
    with stage.holding() as held:
        run = api.trigger(config=slow.config)
        flow = held().parent().parent()
        processes = [flow, *flow.children(recursive=True)]
        api.call("POST", f"flow_runs/{run['id']}/set_state", {"state": {"type": "CANCELLING"}})
        assert api.finished(run)["state_name"] == "Cancelled"
        assert all_end(processes)
    assert built(slow.out) == slow.before
    assert alerts == []


def test_a_run_that_is_killed_alerts(stage, api, alerts, slow):
    with stage.holding() as held:
        run = api.trigger(config=slow.config)
        worker = held()
        worker.parent().parent().kill()
        assert api.finished(run)["state_name"] == "Crashed"
        assert all_end([worker])
    assert [alert["subject"] for alert in eventually(lambda: alerts)] == [
        "oppflow build crashed: slow"
    ]
    assert built(slow.out) == slow.before


def test_build_finds_serve_and_gives_the_bytes_of_direct(stage, api, oppflow, tmp_path):
    example = REPOSITORY / "configs/example.yaml"
    build = stage.start("oppflow", "build", "-c", example, "--out", tmp_path / "flow")
    assert oppflow("build", "-c", example, "--out", tmp_path / "direct", "--direct").status == 0
    assert build.wait() == 0
    assert "embedded" not in build.err
    assert "Build passed" in build.out
    assert built(tmp_path / "flow") == built(tmp_path / "direct")
    tasks = [name.partition(": ")[2] for name in api.tasks(api.named("nimbus, basalt")[0])]
    assert tasks == [*FOUR, "torch registry", "launch plans", *FOUR, "", ""]


def test_passing_faults_are_retried_and_lasting_ones_stop_only_their_vendor(stage, api):
    vendors = {"down": {f"{INI}flaky.ini": ini("A")}, "flaky": {f"{INI}flaky.ini": ini("B")}}
    config = stage.configure("faults", vendors, jobs=1)
    write_files(stage.control, {f"fault{n}": "" for n in range(4)})
    build = stage.start("oppflow", "build", "-c", config, PREFECT_API_URL=api.url)
    assert build.wait() == 2
    assert "error[build-interrupted]: Input/output error" in build.out
    assert "Traceback" not in build.err
    tasks = api.tasks(api.named("down, flaky")[0])
    retried = {n: (t["run_count"], t["state_name"]) for n, t in tasks.items() if t["run_count"] > 1}
    assert sorted(retried.values()) == [(2, "Completed"), (3, "Failed")]
    assert ops_in(config.parent / "out/vendors/flaky" / OP_INFO) == ["B"]


def test_a_dead_worker_is_retried_and_long_work_shows_progress(stage, api, alerts, slow):
    write_files(slow.config.parent / "slow", {f"{INI}z.ini": ini("Z", extra="opFile.valeu=z\n")})
    with stage.holding() as held:
        build = stage.start("oppflow", "build", "-c", slow.config)
        worker = held()
        eventually(lambda: "slow: " in build.err)
        worker.kill()
    assert build.wait() == 0
    run = api.named("slow")[-1]
    assert max(task["run_count"] for task in api.tasks(run).values()) == 2
    assert api.artifacts(run)[None]["type"] == "progress"
    assert built(slow.out) != slow.before
    (alert,) = alerts
    assert alert["subject"] == "oppflow build lost support: slow"
    assert "warning[unknown-key]" in alert["body"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_build_leaves_no_process(stage, api, slow, name):
    with stage.holding() as held:
        build = stage.start("oppflow", "build", "-c", slow.config)
        held()
        processes = build.family()
        # As a terminal sends Ctrl-C, and as `kill` sends SIGTERM.
        (os.killpg if name == "SIGINT" else os.kill)(build.process.pid, signal.Signals[name])
        assert build.wait() == 130
        assert all_end(processes)
    assert build.err.endswith("oppflow: interrupted\n")
    assert "Traceback" not in build.err
    assert built(slow.out) == slow.before


def test_a_build_that_cannot_run_says_why(stage, served):
    build = stage.start("oppflow", "build", "-c", served.config, "--op", "Absent")
    assert build.wait() == 2
    assert (build.out, build.err) == ("", "oppflow: no vendor has anything for Absent\n")


def test_a_second_serve_in_one_home_is_refused(stage, served, api):
    second = stage.start("oppflow", "serve", "-c", served.config, "--port", 0)
    assert second.wait() == 2
    assert second.err.startswith(f"oppflow: oppflow serve is already running ({api.url})")


def test_a_killed_serve_on_a_configured_server_blocks_no_later_run(stage, api, slow):
    def serve():
        arguments = "-c", slow.config, "--name", "guest"
        command = stage.start("oppflow", "serve", *arguments, PREFECT_API_URL=api.url)
        eventually(lambda: "Deployment:" in command.out)
        return command

    first = serve()
    with stage.holding() as held:
        abandoned = api.trigger("guest")
        held()
        processes = first.family()
        first.process.kill()
        assert all_end(processes)
    second = serve()
    assert api.finished(abandoned)["state_name"] == "Crashed"
    assert api.finished(api.trigger("guest"))["state_name"] == "Completed"
    second.kill()


def test_a_worker_runs_the_deployment_of_prefect_yaml(stage, api, tmp_path):
    shutil.copy(REPOSITORY / "prefect.yaml", tmp_path)
    for folder in ("configs", "examples"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    env = TELEMETRY_OFF | {"PREFECT_API_URL": api.url, "PREFECT_WORKER_QUERY_SECONDS": "1"}
    worker = stage.start("prefect", "worker", "start", "--type", "process", "-p", "oppflow", **env)
    eventually(lambda: api.find("work_pools"))
    deploy = stage.start("prefect", "deploy", "--all", cwd=tmp_path, PWD=str(tmp_path), **env)
    assert deploy.wait() == 0, deploy.out + deploy.err
    run = api.finished(api.trigger("pooled"))
    worker.kill()
    assert run["state"]["message"] == "2 vendors passed"
    assert [
        vendor["published"] for vendor in last_run(tmp_path / "artifacts/nightly")["vendors"]
    ] == [True] * 2
