"""Every rule, on vendors, folders or single files, without writing anything to the project.

A path is never judged alone. Its whole project is evaluated, as in a build, and the findings that
concern the path are picked from the result, so that the two cannot disagree.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from oppflow.core.findings import Finding, UsageError
from oppflow.kernelplan.model import KernelPlan
from oppflow.pipeline.baseline import Accepted, read_baseline, with_baseline
from oppflow.pipeline.plan import Plan, Planner, Request, Vendor
from oppflow.pipeline.project_root import (
    is_in_an_ops_folder,
    op_folder_around,
    project_around,
    skipped_folder,
)
from oppflow.pipeline.steps.discover import NO_INPUTS
from oppflow.pipeline.steps.runner import Evaluation, cache_for, evaluate
from oppflow.pipeline.steps.state import Results
from oppflow.reports.record import STEPS, Change
from oppflow.vendors.git import GitError, git
from oppflow.vendors.naming import folder_name
from oppflow.work.pool import Pool


class Checked(Struct, frozen=True):
    vendor: Vendor
    findings: list[Finding]
    ops: set[str] | None = None
    """If only some of the vendor's paths were asked about, the op types that they concern."""
    plan: KernelPlan = field(default_factory=KernelPlan)
    results: Results | None = None
    """Of the whole vendor. Kept only if asked for, since they are large."""
    removed: list[Change] = []
    """The ops, SoCs and dtypes that a change takes away. Only `since` fills it in."""


class _Asked(Struct):
    """The paths that were named under one root. A folder's ends in "/", and the root's is ""."""

    paths: set[str] = set()
    is_project: bool = False
    """Otherwise the root is merely the folder in which some files lie."""
    may_be_empty: bool = True
    """They are files in a folder that their project skips, so they need not be inputs."""


class Checker:
    """Which vendors a request is about, and which of their findings."""

    def __init__(self, request: Request, *, for_baseline: bool = False) -> None:
        planner = Planner(request)
        asked = self._asked = {} if for_baseline else _by_root(planner, request.roots)
        vendors = [vendor for root in asked for vendor in _vendors(planner, root, asked[root])]
        self.plan = planner.plan(vendors or None, new_baseline=for_baseline)
        self._baseline = read_baseline(self.plan.baseline)
        if vendors:
            self._baseline = _under_own_names(self._baseline, self.plan.vendors)

    def with_baseline(self, vendor: Vendor, findings: list[Finding]) -> list[Finding]:
        return with_baseline(findings, vendor.name, self._baseline)

    def judged(self, vendor: Vendor, evaluation: Evaluation) -> Checked:
        findings = self.with_baseline(vendor, evaluation.findings())
        selected = Checked(vendor, [f for f in findings if self.plan.selection.holds(f.op, f.soc)])
        return _narrowed(selected, self._asked.get(vendor.root), evaluation)

    def names(self, vendor: Vendor, finding: Finding) -> bool:
        """Whether the request names one of the finding's places, and not just a related file."""
        paths = self._asked[vendor.root].paths if vendor.root in self._asked else {""}
        folders = tuple(path for path in paths if path[-1:] in "/")

        is_named = any(place in paths or f"{place}/".startswith(folders) for place in finding.paths)
        return is_named and self.plan.selection.holds(finding.op, finding.soc)


def check(
    request: Request,
    *,
    for_baseline: bool = False,
    use_cache: bool = True,
    keep_results: bool = False,
    with_fixes: bool = False,
    steps: Collection[str] = STEPS,
) -> tuple[Plan, list[Checked]]:
    """Unless `for_baseline`, `request.roots` may also name files, and folders in a project.

    Of the steps after discovery, only those among `steps` are run.
    """
    checker = Checker(request, for_baseline=for_baseline)
    plan = checker.plan
    results, selectable = [], []
    with contextlib.closing(Pool(plan.jobs)) as pool:
        for vendor in plan.selected:
            evaluation = evaluate(vendor, cache_for(vendor, use_cache=use_cache), pool, steps)
            narrowed = checker.judged(vendor, evaluation)
            if with_fixes and narrowed.findings:
                from oppflow.pipeline import fixable

                findings = fixable.with_fixes(evaluation, narrowed.findings)
                narrowed = replace(narrowed, findings=findings)
            narrowed = replace(narrowed, results=evaluation.results if keep_results else None)
            results.append(replace(narrowed, plan=evaluation.results.plan))
            selectable += evaluation.selectable() if plan.selection else []
    if not any(finding.fails for result in results for finding in result.findings):
        plan.selection.confirm(selectable)
    return plan, results


def _under_own_names(baseline: list[Accepted], vendors: list[Vendor]) -> list[Accepted]:
    """A project that shared its name with its neighbours was accepted under its folder's name."""
    own = {folder_name(vendor.root): vendor.name for vendor in vendors if not vendor.config.name}
    taken = {entry.vendor for entry in baseline}
    for vendor in vendors:
        own.pop(vendor.name, None)
    renamed = {folder: name for folder, name in own.items() if name not in taken}
    return [replace(entry, vendor=renamed.get(entry.vendor, entry.vendor)) for entry in baseline]


def _narrowed(whole: Checked, asked: _Asked | None, evaluation: Evaluation) -> Checked:
    if asked is None:
        return whole
    if asked.is_project and "" not in asked.paths:
        from oppflow.pipeline.affected import Affected

        affected = Affected(asked.paths, evaluation.results)
        findings = list(filter(affected.concerns, whole.findings))
        return Checked(whole.vendor, findings, affected.op_types)
    findings = [f for f in whole.findings if not (asked.may_be_empty and f.rule == NO_INPUTS.name)]
    return Checked(whole.vendor, findings)


def _vendors(planner: Planner, root: str, asked: _Asked) -> list[Vendor]:
    if "" in asked.paths:
        return planner.at(root)
    if not asked.is_project:
        return [replace(planner.single(root), only=tuple(sorted(asked.paths)))]
    inner = [vendor for vendor in planner.at(root) if vendor.root != root]
    folders = tuple(f"{root}/{path}" for path in asked.paths if path.endswith("/"))
    return [planner.single(root, inner), *(v for v in inner if f"{v.root}/".startswith(folders))]


def _by_root(planner: Planner, paths: Sequence[str]) -> dict[str, _Asked]:
    configured = [vendor.root for vendor in planner.configured()]
    by_root: dict[str, _Asked] = defaultdict(_Asked)
    for given in paths:
        if os.path.isdir(given):
            path = os.path.join(os.path.realpath(given), "")
        else:
            path = os.path.join(os.path.realpath(os.path.dirname(given)), os.path.basename(given))
        project = root = project_around(path, configured)
        if project:
            skipped = skipped_folder(project, path.removeprefix(f"{project}/"))
            # An op's own tests/ is still that op's. Any other skipped folder is read by itself.
            if skipped and not is_in_an_ops_folder(project, skipped.rstrip("/")):
                root = None
        root = root or op_folder_around(path)
        if not os.path.lexists(given):
            if not (project or root) or not _was_a_file(given):
                raise UsageError(f"{given}: no such file or folder")
            root = root if root and os.path.isdir(root) else project or root
        asked = by_root[folder := root or os.path.dirname(path)]
        # The settings and the baseline bear on every op.
        is_all = path in planner.settings_files() and root is not None
        asked.paths.add("" if is_all else path.removeprefix(os.path.join(folder, "")))
        asked.is_project |= root is not None
        asked.may_be_empty &= project not in (None, folder) and not path.endswith("/")
    return by_root


def _was_a_file(path: str) -> bool:
    """Hooks name deleted files. A mistyped folder must not pass for one."""
    if os.path.splitext(path)[1]:
        return True
    with contextlib.suppress(GitError):
        return bool(git(".", "log", "-1", "--format=%h", "--", path))
    return False
