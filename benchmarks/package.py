"""Op-info files and compiled kernels: oppflow against ops-nn's scripts, and against the floor."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import SOC, Inputs
from benchmarks.measure import OPPFLOW, ROUNDS, Command, Row, against, build, faster, run


def build_rows(inputs: Inputs, scratch: Path) -> Iterator[Row]:
    project = inputs.package(scratch / "project")
    kernel = min(project.glob(f"{SOC}/*/*.json"))
    scripts, floor, cold, unchanged, edited = [], [], [], [], []
    for turn in range(ROUNDS):
        if inputs.ops_nn:
            copy = shutil.copytree(project, scratch / f"scripts{turn}")
            scripts.append(run(*_scripts(inputs.ops_nn, copy)))
        floor.append(run(_floor(project, scratch / f"floor{turn}")))
        command = build(project, scratch / f"out{turn}")
        cold.append(run(command))
        unchanged.append(run(command))
        # An edit that reaches the kernel's key and both of its indexes.
        modes = ['"deterministic": "ignore"', '"deterministic": "true"']
        kernel.write_text(kernel.read_text().replace(modes[turn % 2], modes[1 - turn % 2]))
        edited.append(run(command))
    name = f"{inputs.package_name} job"
    yield f"{name}, cold", against(cold, floor, "the floor")
    if scripts:
        yield f"{name}, cold", faster(cold, scripts, "the scripts")
    for case, costs in (("nothing changed", unchanged), ("one kernel changed", edited)):
        other = (scripts, "the scripts") if scripts else (cold, "a cold build")
        yield f"{name}, {case}", faster(costs, *other)


def keys_rows(inputs: Inputs, scratch: Path) -> Iterator[Row]:
    kernels = inputs.package(scratch / "project") / SOC
    script, floor, keyed = [], [], []
    for turn in range(ROUNDS):
        first, second, third = (shutil.copytree(kernels, scratch / f"{n}{turn}") for n in "abc")
        keyed.append(run([OPPFLOW, "keys", "-p", first]))
        floor.append(run(_floor(second, second)))
        if inputs.ops_nn:
            script.append(run(_insert_keys(inputs.ops_nn, third)))
    case = f"{inputs.package_name}, `keys`"
    yield case, against(keyed, floor, "the floor")
    if script:
        yield case, faster(keyed, script, "its script")


def convert_rows(inputs: Inputs, scratch: Path) -> Iterator[Row]:
    ini = inputs.package(scratch) / f"aic-{SOC}-ops-info.ini"
    theirs, converted = [], []
    other = _parser_ini(inputs.ops_nn, ini) if inputs.ops_nn else [OPPFLOW, "--version"]
    for turn in range(3 * ROUNDS):
        theirs.append(run(other))
        converted.append(run([OPPFLOW, "convert", ini, scratch / f"{turn}.json"]))
    name = "its script" if inputs.ops_nn else "`oppflow --version`"
    yield f"{inputs.package_name}, `convert` of the {SOC} file", faster(converted, theirs, name)


def scale_rows(inputs: Inputs, scratch: Path) -> Iterator[Row]:
    """The larger project is one vendor with ten times the SoCs."""
    small, large = inputs.package(scratch / "small"), scratch / "large"
    for copy in range(10):
        shutil.copytree(small / SOC, large / f"{SOC}_{copy}")
        for ini in small.glob("*.ini"):
            shutil.copy(ini, large / ini.name.replace("-ops-info", f"_{copy}-ops-info"))
    once, tenfold = [], []
    for turn in range(3):
        once.append(run(build(small, scratch / f"once{turn}")))
        tenfold.append(run(build(large, scratch / f"tenfold{turn}")))
    measured = against(tenfold, once, "the time")
    yield f"{inputs.package_name} job, ten times over", measured


def _floor(source: Path, target: Path) -> Command:
    return [sys.executable, "-P", Path(__file__).with_name("floor.py"), source, target]


def _parser_ini(ops_nn: Path, ini: Path) -> Command:
    script = ops_nn / "scripts/kernel/binary_script/parser_ini.py"
    return [sys.executable, "-B", script, ini, ini.with_suffix(".json")]


def _insert_keys(ops_nn: Path, kernels: Path) -> Command:
    return [sys.executable, "-B", ops_nn / "scripts/util/insert_simplified_keys.py", "-p", kernels]


def _scripts(ops_nn: Path, project: Path) -> Iterator[Command]:
    yield from (_parser_ini(ops_nn, ini) for ini in sorted(project.glob("*.ini")))
    kernels, configs = project / SOC, project / "config"
    yield _insert_keys(ops_nn, kernels)
    configs.mkdir()
    script = ops_nn / "scripts/util/ascendc_ops_config.py"
    yield [sys.executable, "-B", script, "-p", kernels, "-s", SOC, "-o", configs]
