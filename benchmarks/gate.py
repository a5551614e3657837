"""`check --since` for a change to one op of ops-nn, with a warm cache, against a cold check."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.build import ROUNDS, Row, _median, _run
from benchmarks.replay import git

TARGET = 0.5


def rows(ops_nn: Path) -> list[Row]:
    cold, warm = [], []
    with TemporaryDirectory() as scratch:
        clone = Path(scratch, "ops-nn")
        git(ops_nn, "clone", "--quiet", "--shared", ".", str(clone))
        definition = min(clone.glob("activation/*/op_host/*_def.cpp"))
        for turn in range(ROUNDS):
            home = f"XDG_CACHE_HOME={scratch}/cache{turn}"
            check = ["env", home, sys.executable, "-m", "oppflow", "check", str(clone)]
            cold.append(_run(check, allowed=(0, 1)))
            _run([*check, "--since", "HEAD"])
            definition.write_bytes(definition.read_bytes() + b"\n// A remark.\n")
            warm.append(_run([*check, "--since", "HEAD"]))
    ours, whole = _median(warm), _median(cold)
    ratio = ours.seconds / whole.seconds
    measured = f"{ratio:.2f} times a cold check ({ours}; cold {whole.seconds:.2f} s)"
    met = ratio <= TARGET and ours.megabytes < 500
    return [("`check --since` on ops-nn, one op", measured, f"at most {TARGET}, under 500 MB", met)]
