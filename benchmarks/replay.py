"""The share of ops-nn's kernels that one day's commits make a cached build compile again."""

import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from oppflow.core.socs import Soc
from oppflow.kernelplan.fingerprint import fingerprints
from oppflow.kernelplan.project import plan_kernels
from oppflow.pipeline.plan import Planner, Request
from oppflow.pipeline.steps.runner import Evaluation
from oppflow.work.cache import Cache
from oppflow.work.cached_work import CachedWork, silently
from oppflow.work.file_state import Stamp, Stamps
from oppflow.work.pool import Pool

DAYS = 30
TARGET = 0.10


def rows(ops_nn: Path) -> list[tuple[str, str, str, bool]]:
    """The days end at the hour of the checkout's last commit."""
    end = datetime.fromtimestamp(int(git(ops_nn, "log", "-1", "--format=%ct")), UTC)
    nights = [end - timedelta(days=days) for days in range(DAYS, -1, -1)]
    commits = [
        git(ops_nn, "rev-list", "-1", "--first-parent", f"--until={n}", "HEAD") for n in nights
    ]
    shares = []
    with tempfile.TemporaryDirectory() as scratch:
        clone, cache = Path(scratch, "ops-nn"), Cache(f"{scratch}/cache")
        git(ops_nn, "clone", "--quiet", "--shared", "--no-checkout", ".", str(clone))
        states = (fingerprints_at(clone, commit, cache) for commit in commits)
        for night, (before, after) in zip(nights[1:], pairwise(states), strict=True):
            changed = len(after.items() - before.items())
            shares.append(changed / len(after))
            print(f"{night:%Y-%m-%d}: {changed} of {len(after)}", file=sys.stderr, flush=True)
    median = statistics.median(shares)
    measured = f"median {median:.1%}, mean {statistics.mean(shares):.1%}, most {max(shares):.1%}"
    case = f"Kernels of ops-nn recompiled in a day, over {DAYS} days"
    return [(case, measured, f"median at most {TARGET:.0%}", median <= TARGET)]


def fingerprints_at(clone: Path, commit: str, cache: Cache) -> dict[tuple[Soc, str], bytes]:
    git(clone, "checkout", "--quiet", "--detach", commit)
    vendor = Planner(Request()).single(str(clone))
    stamps = Stamps(vendor.root, cache.load("stamps", dict[str, Stamp]))
    with closing(Pool()) as pool:
        evaluation = Evaluation(vendor, stamps, cache, pool)
        evaluation.run("discover")
        evaluation.run("convert")
        index, paths = evaluation.results.index, evaluation.results.discover.listing.paths()
        work = CachedWork(paths, stamps, cache, pool, silently, vendor.defines)
        plan = plan_kernels(work, index, evaluation.results.discover.socs.supported)
        found = fingerprints(work, index, plan)
    cache.store("stamps", stamps.seen)
    return found


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True).strip()
