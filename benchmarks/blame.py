"""A night on ops-nn with 50 commits, 10 of which cause a finding, against its cold build."""

import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.build import Row, _build, _run
from benchmarks.replay import git

COMMITS, FAULTS, TARGET = 50, 10, 5
DTYPES = ".DataType({ge::DT_FLOAT16,"


def rows(ops_nn: Path) -> list[Row]:
    with TemporaryDirectory() as scratch:
        clone, out = Path(scratch, "ops-nn"), Path(scratch, "out")
        git(ops_nn, "clone", "--quiet", "--shared", ".", str(clone))
        build = [*_build(clone, out), "--keep-going"]
        cold = _run(build, allowed=(0, 1))
        culprits = _land_commits(clone, _last_vendor(out))
        night = _run(build, allowed=(0, 1))
        new = [finding for finding in _last_vendor(out)["findings"] if finding.get("new")]
    right = {f["path"] for f in new} - {
        f["path"] for f in new if f.get("commit", {}).get("id") != culprits.get(f["path"], "")
    }
    ratio = night.cpu_seconds / cold.cpu_seconds
    measured = (
        f"{ratio:.1f} times its cold build ({night.cpu_seconds:.1f} s of CPU against "
        f"{cold.cpu_seconds:.1f} s; {night.megabytes:.0f} MB), {len(right)} of {FAULTS} named"
    )
    met = ratio <= TARGET and night.megabytes < 500 and len(right) == FAULTS
    case = f"Blame on ops-nn, {COMMITS} commits and {FAULTS} faults"
    return [(case, measured, f"at most {TARGET}, under 500 MB", met)]


def _land_commits(clone: Path, vendor: dict) -> dict[str, str]:
    """Half go to the definitions that get a fault, at least two to each, and half to others."""
    chance = random.Random(0)
    declaring = sorted({op["path"] for op in vendor["ops"] if op["path"].endswith("_def.cpp")})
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
        fault = text.replace(DTYPES, f"{DTYPES} ge::DT_FLOAT16,", 1)
        (clone / path).write_text(fault if is_fault else text + "\n// A remark.\n")
        author = "-c", "user.name=Ada", "-c", "user.email=ada@example.org"
        git(clone, *author, "commit", "--quiet", "--message=Change", "--", path)
        if is_fault:
            culprits[path] = git(clone, "rev-parse", "HEAD")
    return culprits


def _last_vendor(out: Path) -> dict:
    return json.loads(max(out.glob("runs/*/run.json")).read_bytes())["vendors"][0]
