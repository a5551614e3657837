import yaml

from tests.flows.stage import FOUR
from tests.git_server import PASSWORD, serving
from tests.repositories import commit
from tests.samples import op_files
from tests.support import write_files


def test_a_served_run_fetches_and_tells_prefect_no_credential(stage):
    commit(stage.folder / "remote", op_files("A"))
    with serving(stage.folder) as server:
        url = f"http://ada:{PASSWORD}@{server.host}/remote"
        vendors = [{"git": {"url": url}}, {"name": "lost", "git": {"url": url, "ref": "gone"}}]
        text = yaml.safe_dump({"vendors": vendors, "jobs": 1})
        config = write_files(stage.folder / "git", {"oppflow.yaml": text}) / "oppflow.yaml"
        command, api = stage.serve(config)
        runs = api.trigger(), api.trigger(ref="main", vendors=["remote"])
        nightly, other = map(api.finished, runs)

    passed = dict.fromkeys([f"remote: {task}" for task in ("fetch", *FOUR)], "Completed")
    failed = {"lost: fetch": "Failed", "lost: failed": "Failed"}
    assert api.states(nightly) == passed | failed | {"publish": "Completed", "reports": "Completed"}
    assert (other["name"], other["state_name"]) == ("remote at main", "Completed")
    assert list(api.artifacts(other)) == [None]
    assert "couldn't find remote ref gone" in api.log(nightly)
    stored = b"".join(path.read_bytes() for path in stage.home.rglob("*") if path.is_file())
    assert b"lost: fetch" in stored
    assert PASSWORD.encode() not in stored + (command.out + command.err).encode()
