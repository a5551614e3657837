"""Every rule, on vendors, folders or single files, without writing anything."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from glob import glob

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, UsageError
from oppflow.pipeline.baseline import read_baseline, with_baseline
from oppflow.pipeline.plan import Plan, Planner, Request, Vendor
from oppflow.pipeline.steps.discover import NO_INPUTS
from oppflow.pipeline.steps.runner import Evaluation
from oppflow.vendors.inventory import is_build_folder
from oppflow.vendors.naming import has_build_script
from oppflow.vendors.walk import is_skipped
from oppflow.work.cache import Cache
from oppflow.work.file_state import Stamps
from oppflow.work.pool import Pool

_OP_FOLDERS = ("op_host", "op_kernel", "op_kernel_aicpu")
_MAX_LEVELS_UP = 6


class Checked(Struct, frozen=True):
    vendor: Vendor
    findings: list[Finding]


def check(request: Request, *, for_baseline: bool = False) -> tuple[Plan, list[Checked]]:
    """Unless `for_baseline`, `request.roots` may also name files, and folders in a project."""
    planner = Planner(request)
    named: dict[str, set[str]] = {}
    has_paths = request.roots and not for_baseline
    vendors = _vendors_for(planner, request.roots, named) if has_paths else None
    plan = planner.plan(vendors, new_baseline=for_baseline)
    baseline = read_baseline(plan.baseline)
    results, subjects = [], []
    with contextlib.closing(Pool(plan.jobs)) as pool:
        for vendor in plan.selected:
            evaluation = Evaluation(vendor, Stamps(vendor.root), Cache(None), pool)
            evaluation.run("discover")
            for step in evaluation.steps[1:]:
                evaluation.run(step)
            findings = [
                finding
                for finding in evaluation.findings()
                if plan.selection.holds(finding.op, finding.soc)
                and _concerns(finding, named.get(vendor.root))
            ]
            results.append(Checked(vendor, list(with_baseline(findings, vendor.name, baseline))))
            subjects += evaluation.subjects() if plan.selection else []
    if not any(finding.fails for result in results for finding in result.findings):
        plan.selection.confirm(subjects)
    return plan, results


def _vendors_for(
    planner: Planner, paths: Sequence[str], named: dict[str, set[str]]
) -> list[Vendor]:
    """Fills `named` with what was asked for under each root that is only partly checked."""
    roots = [vendor.root for vendor in planner.configured()]
    parts: dict[str, set[str]] = defaultdict(set)
    for given in paths:
        if not os.path.exists(given):
            raise UsageError(f"{given}: no such file or folder")
        is_folder = os.path.isdir(given)
        folder = os.path.realpath(given if is_folder else os.path.dirname(given))
        root = _root_of(folder, roots)
        inside = "" if folder == root else os.path.relpath(folder, root) + "/"
        parts[root].add(inside if is_folder else inside + os.path.basename(given))
    vendors = []
    for root, asked in parts.items():
        if "" in asked:
            vendors += planner.at(root)
        else:
            named[root] = asked
            only = tuple(sorted(set(map(_op_around, asked))))
            vendors.append(replace(planner.single(root), only=only))
    return vendors


def _root_of(folder: str, configured: list[str]) -> str:
    """The project around a folder: there an op finds its includes and its vendor's settings."""
    root, below = folder, ""
    op_folder = None
    for level in range(len(folder.split("/"))):
        name = os.path.basename(root)
        if op_folder is None and any(os.path.isdir(f"{root}/{n}") for n in _OP_FOLDERS):
            op_folder = root if not below or below.split("/")[0] in _OP_FOLDERS else None
        is_project = level <= _MAX_LEVELS_UP and has_build_script(root)
        if (
            root in configured
            or name == "experimental"
            or (is_project and (op_folder or not below))
        ):
            return root
        # The project would pass over what lies in these.
        is_copy = op_folder and is_build_folder(f"{root}/", glob("CMakeCache.txt", root_dir=root))
        if is_copy or (name and is_skipped(os.path.dirname(root) + "/", name)):
            break
        root, below = os.path.dirname(root), f"{name}/{below}"
    return op_folder or folder


def _op_around(path: str) -> str:
    """An op's files are judged against each other, so one of them brings in the rest."""
    steps = path.split("/")
    for index, step in enumerate(steps[:-1]):
        if step in _OP_FOLDERS:
            return "".join(f"{name}/" for name in steps[:index]) or "./"
    return path


def _concerns(finding: Finding, asked: set[str] | None) -> bool:
    if asked is None:
        return True
    if finding.rule == NO_INPUTS.name:
        # A commit hook names every changed file of an op, and some ops have nothing to check.
        return any(path.endswith("/") or _op_around(path) == path for path in asked)
    folders = tuple(path for path in asked if path.endswith("/"))
    places = [finding.path] + ([finding.see.path] if finding.see else [])
    return finding.fatal or any(path in asked or path.startswith(folders) for path in places)
