"""What needs no server."""

import inspect
import os
import re
import subprocess
import sys
from pkgutil import resolve_name

import pytest
import yaml

from oppflow.pipeline.plan import Request
from oppflow.tasks import TELEMETRY_OFF
from tests.support import REPOSITORY

pytestmark = pytest.mark.xdist_group("servers")


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Importing Prefect is slow and makes its home folder, so collecting tests should not."""
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    return resolve_name


def test_the_flow_takes_all_that_the_command_does(load):
    parameters = inspect.signature(load("oppflow.flows.build:build").fn).parameters
    assert Request(**{name: parameters[name].default for name in parameters}) == Request()
    assert set(parameters) == set(Request.__struct_fields__)


def test_each_vendor_has_a_table_key_of_its_own(load):
    names = ["a_b", "a-b", "a.b", "A_b", "a__b", "a_b_", "算子", "厂商", "ab"]
    keys = list(map(load("oppflow.tasks.reports:table_key"), names))
    assert keys[0] == "findings-a-b"
    assert len(set(keys)) == len(names)
    assert all(re.fullmatch("[a-z0-9-]+", key) for key in keys)


@pytest.mark.parametrize("package", ["oppflow.flows", "oppflow.tasks"])
def test_telemetry_is_turned_off_unless_the_user_chose(package):
    code = f"import os, {package}; print(os.environ['DO_NOT_TRACK'], os.environ[os.sys.argv[1]])"
    chosen = "PREFECT_SERVER_ANALYTICS_ENABLED"
    env = {k: v for k, v in os.environ.items() if k not in TELEMETRY_OFF} | {chosen: "true"}
    assert subprocess.check_output([sys.executable, "-c", code, chosen], env=env) == b"1 true\n"


def test_prefect_yaml_turns_off_the_telemetry_of_a_workers_runs():
    (deployment,) = yaml.safe_load((REPOSITORY / "prefect.yaml").read_text())["deployments"]
    of_clients = {k: v for k, v in TELEMETRY_OFF.items() if not k.startswith("PREFECT_SERVER")}
    assert deployment["work_pool"]["job_variables"]["env"] == of_clients


@pytest.mark.parametrize(
    "arguments", [["--port", "70000"], ["--name", "a/b"], ["-c", "absent.yaml"]]
)
def test_serve_refuses_bad_arguments(oppflow, arguments):
    refused = oppflow("serve", *arguments)
    assert refused.status == 2
    assert arguments[arguments[0] == "-c"] in refused.err
