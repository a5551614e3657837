"""`fix --unsafe` on a copy of ops-nn, with an empty cache, against a cold check."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.build import ROUNDS, Row, _median, _run
from benchmarks.replay import git

TARGET = 3


def rows(ops_nn: Path) -> list[Row]:
    checks, fixes = [], []
    with TemporaryDirectory() as scratch:
        clone = Path(scratch, "ops-nn")
        git(ops_nn, "clone", "--quiet", "--shared", ".", str(clone))
        for turn in range(ROUNDS):
            for costs, command in ((checks, ["check"]), (fixes, ["fix", "--unsafe"])):
                home = f"XDG_CACHE_HOME={scratch}/{command[0]}{turn}"
                run = ["env", home, sys.executable, "-m", "oppflow", *command, str(clone)]
                costs.append(_run(run, allowed=(0, 1)))
            git(clone, "add", "--all")
            git(clone, "reset", "--quiet", "--hard")
    ours, whole = _median(fixes), _median(checks)
    ratio = ours.seconds / whole.seconds
    measured = f"{ratio:.2f} times a cold check ({ours}; cold {whole.seconds:.2f} s)"
    met = ratio <= TARGET and ours.megabytes < 500
    return [("`fix --unsafe` on ops-nn", measured, f"at most {TARGET}, under 500 MB", met)]
