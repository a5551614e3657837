"""The unit of work: the kernels of one op, on each of its SoCs."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from oppflow.binconfig.keyini import read_key_ini
from oppflow.binconfig.members import JsonObject
from oppflow.binconfig.reader import parse
from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.names import snake_case
from oppflow.core.socs import Soc
from oppflow.core.tree import Tree
from oppflow.kernelplan.derived import NoRows, derived_entries
from oppflow.kernelplan.key_rules import KeyedEntry, check_keys
from oppflow.kernelplan.model import KernelPlan, PlannedKernel, Route, SkippedOp
from oppflow.kernelplan.prediction import predicted_keys
from oppflow.kernels.keys import NoKey
from oppflow.kernels.names import RELOCATABLE
from oppflow.opinfo.model import OpInfo, RenderedOpInfo


class Recipe(Struct, frozen=True, array_like=True):
    """How the build compiles one op for one SoC."""

    soc: Soc
    info: RenderedOpInfo
    source: str | None
    folder: str
    chip: str
    impl_modes: dict[str, str]
    """Each value of `--impl_mode`, by the ending that it gives a kernel's name."""
    key_mode: str = "0"
    key_ini: str | None = None
    """The file that sets the key mode instead."""
    config: str | None = None
    relocatable: str | None = None
    """The compile option that adds a relocatable copy of each kernel."""


class PlanningJob(Struct, frozen=True, array_like=True):
    op: str
    route: Route
    recipes: list[Recipe]
    passes_input_mode: bool


class _OpList(Struct, frozen=True, eq=False):
    entries: list[JsonObject]
    lines: list[int] = []
    """The line of each entry, if they come from a binary config."""
    optional_input_mode: str | None = None


class _NotBuilt(Exception):
    """The op gets no kernel on this SoC. The message says why."""


class _Memos(NamedTuple):
    """An op's configs and op-info for related SoCs are mostly copies."""

    listed: Callable[[str], _OpList]
    derived: Callable[[str], _OpList]
    keyed: Callable[[_OpList, str, str, str], list[KeyedEntry]]


def plan_op(tree: Tree, job: PlanningJob) -> tuple[bytes, list[Finding]]:
    """A `KernelPlan` in JSON, since MessagePack cannot carry its raw entries."""
    infos = {recipe.info.text: recipe.info for recipe in job.recipes}
    ops = {text: info.op() for text, info in infos.items()}
    memos = _Memos(
        cache(lambda text: _listed(job, text)),
        cache(lambda text: _derived(ops[text], job.route)),
        cache(lambda *arguments: list(_keyed(job.op, *arguments))),
    )
    plan, findings = KernelPlan(job.route), list[Finding]()
    for recipe in job.recipes:
        try:
            kernels, found = _plan_soc(tree, job, recipe, ops[recipe.info.text], memos)
        except _NotBuilt as reason:
            plan.skipped.append(SkippedOp(job.op, recipe.soc, str(reason)))
        except InputError:  # The convert step has reported it.
            reason_text = "its binary config or key ini cannot be read"
            plan.skipped.append(SkippedOp(job.op, recipe.soc, reason_text))
        else:
            plan.kernels.extend(kernels)
            findings += found
    return msgspec.json.encode(plan), findings


def _plan_soc(
    tree: Tree, job: PlanningJob, recipe: Recipe, op: OpInfo, memos: _Memos
) -> tuple[list[PlannedKernel], list[Finding]]:
    if job.route == "listed" and op.get("dynamicShapeSupport", "flag") != "true":
        raise _NotBuilt("dynamicShapeSupport is not true")
    text = tree.text(recipe.config) if recipe.config else None
    op_list = memos.derived(recipe.info.text) if text is None else memos.listed(text)
    places = [Location(str(recipe.config), line) for line in op_list.lines]
    places = places or [recipe.info.location] * len(op_list.entries)
    mode = _key_mode(tree, job.op, recipe)
    twins = {"": ()} | ({RELOCATABLE: (recipe.relocatable,)} if recipe.relocatable else {})

    kernels, findings = [], list[Finding]()
    for ending, impl_mode in recipe.impl_modes.items():
        arguments = (
            f"--main_func={op.get('opInterface', 'value') or snake_case(job.op)}",
            f"--soc_version={recipe.chip}",
            f"--impl_mode={impl_mode}",
            *([] if mode == "None" else [f"--simplified_key_mode={mode}"]),
            "--op_mode=dynamic",
        )
        for twin, flags in twins.items():
            keyed = memos.keyed(op_list, ending + twin, impl_mode, mode)
            kernels += [
                PlannedKernel(
                    job.op,
                    recipe.soc,
                    each.name,
                    "definition" if text is None else "config",
                    recipe.folder,
                    each.entry,
                    arguments + flags,
                    each.keys,
                    place,
                    recipe.source,
                    op_list.optional_input_mode,
                )
                for each, place in zip(keyed, places, strict=True)
            ]
            # The entries' faults are the same in every impl mode.
            findings = findings or list(check_keys(job.op, recipe.soc, keyed, places, text, mode))
    return kernels, findings


def _key_mode(tree: Tree, op_type: str, recipe: Recipe) -> str:
    if recipe.key_ini is None:
        return recipe.key_mode
    section = read_key_ini(tree.read(recipe.key_ini), recipe.key_ini).sections.get(op_type)
    return (section and section.default.value) or "0"


def _derived(op: OpInfo, route: Route) -> _OpList:
    try:
        return _OpList(derived_entries(op, fold=route == "template"))
    except NoRows as cause:
        raise _NotBuilt(f"no kernel can be derived, since {cause}") from None


def _listed(job: PlanningJob, text: str) -> _OpList:
    document = parse(text)
    top = document.value if isinstance(document.value, dict) else {}
    entries, optional_input_mode = top.get("op_list"), top.get("optional_input_mode")
    if top.get("op_type") != job.op:
        raise _NotBuilt("its binary config is not for this op type")
    if not entries:
        raise _NotBuilt("its binary config has no entries")
    if not (
        isinstance(entries, list)
        and isinstance(optional_input_mode, str | None)
        and all(isinstance(e, dict) and isinstance(e.get("bin_filename"), str) for e in entries)
    ):
        raise _NotBuilt("its binary config has errors")
    # Searching for the names is much faster than `JsonDocument.locate`, which parses again.
    lines, line, counted = [], 1, -1
    for _ in entries:
        offset = max(text.find('"bin_filename"', counted + 1), counted)
        line += text.count("\n", max(counted, 0), max(offset, 0))
        lines.append(line)
        counted = offset
    return _OpList(entries, lines, optional_input_mode if job.passes_input_mode else None)


def _keyed(
    op_type: str, op_list: _OpList, ending: str, impl_mode: str, mode: str
) -> Iterator[KeyedEntry]:
    for entry in op_list.entries:
        name = entry["bin_filename"] + ending
        encoded = Raw(msgspec.json.encode(entry | {"bin_filename": name}))
        try:
            keys = predicted_keys(op_type, entry, impl_mode, mode, op_list.optional_input_mode)
        except NoKey as fault:
            yield KeyedEntry(name, encoded, (), fault)
        else:
            yield KeyedEntry(name, encoded, keys)
