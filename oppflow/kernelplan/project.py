"""The plan of a whole project: which ops its build compiles, and with what settings."""

from collections.abc import Sequence

import msgspec

from oppflow.binconfig.keymode import cmake_mode
from oppflow.binconfig.layout import CONFIG_SUFFIX, KEY_INI_SUFFIX
from oppflow.core.names import snake_case
from oppflow.core.socs import DEFAULT_CHIPS, Soc, is_obsolete
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.kernelplan.model import KernelPlan, Route, SkippedOp
from oppflow.kernelplan.shared_files import SCRIPTS, SharedFiles
from oppflow.kernelplan.unit import PlanningJob, Recipe, plan_op
from oppflow.ops.cmake_syntax import Command
from oppflow.ops.index import Op, OpIndex
from oppflow.ops.kernel_entry import kernel_entry
from oppflow.ops.layout import config_path

_USUAL_MODE = "high_performance"
_OPTIONAL = ",optional"
_TEMPLATE_CHIPS = DEFAULT_CHIPS | {"ascend350": "Ascend350_354f"}


def plan_kernels(work: Work, index: OpIndex, supported: Sequence[Soc] = ()) -> KernelPlan:
    """Every kernel of every Ascend C op. Findings go to `work`.

    `supported` is the list of SoCs in the project's build files, if they have one.

    Faults in op-info, binary configs and CMake files are not reported again: the ops that they
    keep from being planned are among the skipped.
    """
    is_listed = any(path.startswith(SCRIPTS) for path in index.sources.paths)
    route: Route = "listed" if is_listed else "template"
    shared = SharedFiles.read(work) if is_listed else None
    passes_input_mode = bool(shared and shared.passes_input_mode)
    plan, jobs = KernelPlan(route), {}
    for op in sorted(index.ops, key=lambda op: op.type):
        # An op that only an ini declares, and that has no C++ kernel, is a TBE or TIK op.
        if not op.is_ai_core or not (op.is_defined or index.kernel_sources(op)):
            continue
        recipes = []
        for soc in sorted(filter(None, op.op_info)):
            recipe = _obstacle(index, op, soc, supported) or (
                _listed(work.tree, index, op, soc, shared) if shared else _template(index, op, soc)
            )
            if isinstance(recipe, str):
                plan.skipped.append(SkippedOp(op.type, soc, recipe))
            else:
                recipes.append(recipe)
        if recipes:
            jobs[f"{op.source}#{op.type}"] = PlanningJob(op.type, route, recipes, passes_input_mode)
    decode = msgspec.json.Decoder(KernelPlan).decode
    for part in map(decode, work.map(plan_op, jobs).values()):
        plan.kernels.extend(part.kernels)
        plan.skipped.extend(part.skipped)
    return plan


def _obstacle(index: OpIndex, op: Op, soc: Soc, supported: Sequence[Soc]) -> str | None:
    if is_obsolete(soc, supported):
        return "the SoC's name is obsolete"
    if not index.sources.has_kernel_folder(op.folder):
        return "no op_kernel folder"
    if index.sources.cmake_of(op.folder).fault:
        return "its CMake files cannot be read"
    return None


def _template(index: OpIndex, op: Op, soc: Soc) -> Recipe:
    return Recipe(
        soc,
        op.op_info[soc],
        kernel_entry(index, op, soc),
        op.kernel_file(soc) or snake_case(op.type),
        _TEMPLATE_CHIPS.get(soc, soc.capitalize()),
        {"": _USUAL_MODE + _OPTIONAL},
        relocatable=index.sources.cmake_of(op.folder).relocatable_flag(op.type, soc),
    )


def _listed(tree: Tree, index: OpIndex, op: Op, soc: Soc, shared: SharedFiles) -> Recipe | str:
    """The recipe, or why there is none."""
    cmake = index.sources.cmake_of(op.folder)
    call, mode = cmake.kernel_sources(soc), cmake_mode(cmake, soc)
    impl_modes = _cmake_impl_modes(call) if call else _shared_impl_modes(shared, op.type, soc)
    if impl_modes is None or shared.chips is None or shared.naming is None:
        return "a file under scripts/kernel/ cannot be read"
    config, key_ini = (
        path if op.owns_folder and tree.has(path) else None
        for path in (config_path(op.folder or "", soc, s) for s in (CONFIG_SUFFIX, KEY_INI_SUFFIX))
    )
    return Recipe(
        soc,
        op.op_info[soc],
        kernel_entry(index, op, soc),
        shared.naming.folder(op.kernel_file(soc) or snake_case(op.type)),
        shared.chips[soc].text if soc in shared.chips else soc,
        impl_modes,
        mode.value if mode else "0",
        None if mode else key_ini,
        config,
    )


def _cmake_impl_modes(call: Command) -> dict[str, str]:
    given = call.value("IMPL_MODE") or _USUAL_MODE + _OPTIONAL
    modes = _split(given.removesuffix(_OPTIONAL))
    return _by_ending(modes, modes if _OPTIONAL in given else [_USUAL_MODE])


def _shared_impl_modes(shared: SharedFiles, op_type: str, soc: Soc) -> dict[str, str] | None:
    if shared.impl_modes is None or shared.ascendc_ops is None:
        return None
    lines = shared.impl_modes.get(op_type)
    modes = _split(lines[0].text if lines else "")
    items = (item for item, _ in shared.ascendc_ops.get(op_type, ()) if soc in item.compute_units)
    defaults = _split(next((item.impl_mode for item in items), ""))
    if len(defaults) > 1:
        # The build compiles each mode to the one name, so the last stays.
        return {"_all": [*defaults, *modes[1:]][-1]}
    return _by_ending(modes, defaults)


def _split(modes: str) -> list[str]:
    return modes.replace(",", " ").split() or [_USUAL_MODE]


def _by_ending(modes: list[str], defaults: list[str]) -> dict[str, str]:
    """The kernels of `defaults` also serve the calls that ask for no mode."""
    return {f"_{mode}": mode + _OPTIONAL if mode in defaults else mode for mode in modes}
