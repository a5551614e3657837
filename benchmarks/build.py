"""Whole `oppflow` processes against whole processes of ops-nn's scripts, and of `sha256sum`.

The two sides take turns, so that both meet the same machine. Each figure is a median of wall time.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROUNDS = 5
OPPFLOW = Path(sys.executable).with_name("oppflow")
SOC = "ascend910b"

Row = tuple[str, str, str, bool]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Of the largest process."""
    cpu_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def corpus_rows(corpus: Path, ops_nn: Path) -> Iterator[Row]:
    scripts, cold, unchanged, edited = [], [], [], []
    with TemporaryDirectory() as scratch:
        project = _corpus_project(corpus, Path(scratch, "project"))
        kernel = min(project.glob(f"{SOC}/*/*.json"))
        for turn in range(ROUNDS):
            copy = shutil.copytree(project, Path(scratch, f"scripts{turn}"))
            scripts.append(_run(*_scripts(ops_nn, copy)))
            build = _build(project, Path(scratch, f"out{turn}"))
            cold.append(_run(build))
            unchanged.append(_run(build))
            # An edit that reaches the kernel's key and both of its indexes.
            modes = ['"deterministic": "ignore"', '"deterministic": "true"']
            kernel.write_text(kernel.read_text().replace(modes[turn % 2], modes[1 - turn % 2]))
            edited.append(_run(build))
    theirs = _median(scripts)
    cases = ("cold", cold, 3), ("nothing changed", unchanged, 15), ("one kernel changed", edited, 8)
    for case, costs, target in cases:
        ours = _median(costs)
        ratio = theirs.seconds / ours.seconds
        measured = f"{ratio:.1f} times as fast ({ours}; scripts {theirs})"
        yield f"Corpus job, {case}", measured, f"{target} times", ratio >= target


def checkout_rows(ops_nn: Path) -> Iterator[Row]:
    listing = 'find "$0" -name .git -prune -o -type f -print0 | xargs -0 sha256sum'
    hashing, cold, unchanged = [], [], []
    with TemporaryDirectory() as scratch:
        for turn in range(ROUNDS):
            hashing.append(_run(["sh", "-c", listing, ops_nn]))
            build = [*_build(ops_nn, Path(scratch, f"out{turn}")), "--keep-going"]
            cold.append(_run(build, allowed=(0, 1)))
            unchanged.append(_run(build, allowed=(0, 1)))
    theirs = _median(hashing)
    for case, costs, target in (("cold", cold, 4), ("nothing changed", unchanged, 0.5)):
        ours = _median(costs)
        ratio = ours.seconds / theirs.seconds
        measured = f"{ratio:.2f} times `sha256sum` ({ours}; `sha256sum` {theirs.seconds:.2f} s)"
        met = ratio <= target and ours.megabytes < 500
        yield f"ops-nn, {case}", measured, f"at most {target}, under 500 MB", met


def planning_rows(ops_nn: Path) -> Iterator[Row]:
    """CPU time of a cold build, against the same build with an empty plan in place of its own."""
    start = "import oppflow.cli, oppflow.pipeline.steps.keys as step; {}; oppflow.cli.console()"
    edits = "pass", "step.kernel_plan = lambda *_: step.KernelPlan()"
    costs: dict[str, list[Cost]] = {edit: [] for edit in edits}
    for _ in range(ROUNDS):
        for edit in edits:
            with TemporaryDirectory() as scratch:
                _, *arguments = _build(ops_nn, Path(scratch, "out"))
                costs[edit].append(_run([sys.executable, "-c", start.format(edit), *arguments]))
    planned, bare = (statistics.median(c.cpu_seconds for c in costs[edit]) for edit in edits)
    added, megabytes = planned / bare - 1, _median(costs["pass"]).megabytes
    measured = f"adds {added:.0%} ({planned:.2f} s of CPU against {bare:.2f} s; {megabytes:.0f} MB)"
    met = added <= 0.25 and megabytes < 500
    yield "Planning ops-nn, cold", measured, "at most 25%, under 500 MB", met


def convert_rows(corpus: Path, ops_nn: Path) -> Iterator[Row]:
    script, converted = [], []
    with TemporaryDirectory() as scratch:
        ini = _corpus_project(corpus, Path(scratch)) / f"aic-{SOC}-ops-info.ini"
        for turn in range(3 * ROUNDS):
            script.append(_run(_parser_ini(ops_nn, ini)))
            converted.append(_run([OPPFLOW, "convert", ini, f"{scratch}/{turn}.json"]))
    ours, theirs = _median(converted), _median(script)
    ratio = theirs.seconds / ours.seconds
    measured = f"{ratio:.2f} times as fast ({ours}; script {theirs})"
    yield f"`convert` of the {SOC} file", measured, "no slower", ratio >= 1


def scale_rows(corpus: Path) -> Iterator[Row]:
    """The larger project is one vendor with ten times the SoCs."""
    once, tenfold = [], []
    with TemporaryDirectory() as scratch:
        small, large = _corpus_project(corpus, Path(scratch, "small")), Path(scratch, "large")
        for copy in range(10):
            shutil.copytree(small / SOC, large / f"{SOC}_{copy}")
            for ini in small.glob("*.ini"):
                shutil.copy(ini, large / ini.name.replace("-ops-info", f"_{copy}-ops-info"))
        for turn in range(3):
            once.append(_run(_build(small, Path(scratch, f"once{turn}"))))
            tenfold.append(_run(_build(large, Path(scratch, f"tenfold{turn}"))))
    ours = _median(tenfold)
    ratio = ours.seconds / _median(once).seconds
    met = ratio <= 11 and ours.megabytes < 1000
    yield (
        "Ten times the corpus",
        f"{ratio:.1f} times the time ({ours})",
        "at most 11, under 1 GB",
        met,
    )


def _corpus_project(corpus: Path, folder: Path) -> Path:
    """The six shipped AI Core op-info files, and the kernel tree."""
    with tarfile.open(corpus / "kernels/kernel-tree.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    with tarfile.open(corpus / "op-info/shipped.tar.xz") as archive:
        for member in archive:
            if Path(member.name).match("aic-*.ini") and (file := archive.extractfile(member)):
                (folder / Path(member.name).name).write_bytes(file.read())
    return folder


def _build(root: Path, out: Path) -> list[Path | str]:
    return [OPPFLOW, "build", root, "--direct", "--out", out]


def _parser_ini(ops_nn: Path, ini: Path) -> list[Path | str]:
    script = ops_nn / "scripts/kernel/binary_script/parser_ini.py"
    return [sys.executable, "-B", script, ini, ini.with_suffix(".json")]


def _scripts(ops_nn: Path, project: Path) -> Iterator[list[Path | str]]:
    yield from (_parser_ini(ops_nn, ini) for ini in sorted(project.glob("*.ini")))
    python, util, kernels = sys.executable, ops_nn / "scripts/util", project / SOC
    yield [python, "-B", util / "insert_simplified_keys.py", "-p", kernels]
    (project / "config").mkdir()
    indexing = util / "ascendc_ops_config.py", "-p", kernels, "-s", SOC, "-o", project / "config"
    yield [python, "-B", *indexing]


def _run(*commands: list[Path | str], allowed: tuple[int, ...] = (0,)) -> Cost:
    os.sync()  # Writing back the previous side's files is no cost of this one.
    started, peak, cpu = time.perf_counter(), 0, 0.0
    for command in commands:
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            _, status, usage = os.wait4(run.pid, 0)
        if os.waitstatus_to_exitcode(status) not in allowed:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
        peak = max(peak, usage.ru_maxrss)
        cpu += usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - started, peak / 1024, cpu)


def _median(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))
