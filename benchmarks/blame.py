"""A night with 50 commits, 10 of which cause a finding, against its cold build."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, build, git, run

COMMITS, FAULTS = 50, 10
DTYPES = ".DataType({ge::"


def rows(inputs: Inputs, scratch: Path) -> Iterator[Row]:
    clone, out = inputs.repository(scratch / "ops-nn"), scratch / "out"
    command = [*build(clone, out), "--keep-going"]
    cold = run(command, allowed=(0, 1))
    culprits = _land_commits(clone, _last_vendor(out))
    night = run(command, allowed=(0, 1))
    new = [finding for finding in _last_vendor(out)["findings"] if finding.get("new")]
    right = {f["path"] for f in new} - {
        f["path"] for f in new if f.get("commit", {}).get("id") != culprits.get(f["path"], "")
    }
    ratio = night.cpu_seconds / cold.cpu_seconds
    measured = (
        f"{ratio:.1f} times its cold build ({night.cpu_seconds:.1f} s of CPU against "
        f"{cold.cpu_seconds:.1f} s; {night.megabytes:.0f} MB), {len(right)} of {FAULTS} named"
    )
    yield f"Blame on {inputs.repository_name}, {COMMITS} commits and {FAULTS} faults", measured


def _land_commits(clone: Path, vendor: dict) -> dict[str, str]:
    """Half go to the definitions that get a fault, at least two to each, and half to others."""
    chance = random.Random(0)
    # A CPU op lists no formats, so one more dtype would be no fault.
    paths = {op["path"] for op in vendor["ops"] if op["soc"] != "cpu"}
    declaring = sorted(path for path in paths if path.endswith("_def.cpp"))
    usable = [path for path in declaring if DTYPES in (clone / path).read_text()]
    chosen = chance.sample(usable, FAULTS + COMMITS // 2)
    faulty, others = chosen[:FAULTS], chosen[FAULTS:]
    harmless = faulty + chance.choices(faulty, k=COMMITS // 2 - 2 * FAULTS) + others
    edits = [(path, True) for path in faulty] + [(path, False) for path in harmless]
    chance.shuffle(edits)
    culprits = {}
    for path, is_fault in edits:
        text = (clone / path).read_text()
        # One dtype more than there are formats.
        fault = text.replace(DTYPES, f"{DTYPES}DT_FLOAT16, ge::", 1)
        (clone / path).write_text(fault if is_fault else text + "\n// A remark.\n")
        git(clone, "commit", "--quiet", "--message=Change", "--", path)
        if is_fault:
            culprits[path] = git(clone, "rev-parse", "HEAD")
    return culprits


def _last_vendor(out: Path) -> dict:
    return json.loads(max(out.glob("runs/*/run.json")).read_bytes())["vendors"][0]
