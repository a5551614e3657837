"""The checkouts or installed packages that `why` answers from, in lookup order."""

import contextlib
import os
from collections import defaultdict

from msgspec.structs import replace

from oppflow.core.files import read_bytes
from oppflow.core.findings import Finding, Location, UsageError
from oppflow.core.names import squashed
from oppflow.core.socs import Soc
from oppflow.explain.installed import compiler_keys_in, installed_supplier
from oppflow.explain.model import CandidateKernel, Offer, Supplier
from oppflow.explain.planned import planned_candidate
from oppflow.kernelplan.model import KernelPlan
from oppflow.kernels.model import KernelRecord, Support
from oppflow.kernels.reader import read_kernel
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.ops.layout import stem
from oppflow.pipeline.plan import Planner, Request, Vendor
from oppflow.pipeline.project_root import project_around
from oppflow.pipeline.steps.runner import cache_for, evaluate
from oppflow.pipeline.steps.state import Results
from oppflow.vendors.lookup import runtime_vendors, search_path
from oppflow.vendors.naming import is_installed
from oppflow.vendors.version import version_fault
from oppflow.work.pool import Pool


def installation_suppliers(opp: str) -> tuple[list[Supplier], list[Finding]]:
    """With the faults of their listing. `opp` is an OPP root, or one vendor's folder."""
    root = os.path.abspath(opp)
    environ = {"ASCEND_OPP_PATH": root}
    folders = search_path(environ) or ([root] if is_installed(root) else [])
    listed = runtime_vendors(environ)
    # A package that the runtime passes over may be just the one that the user expects.
    faults = [*listed.findings, *filter(None, (version_fault(v, root) for v in listed.folders))]
    if not folders and not faults:
        advice = "give --opp the folder that holds vendors/ or built-in/"
        raise UsageError(f"no packages in {root}: {advice}")
    return list(map(installed_supplier, folders)), faults


def checkout_suppliers(request: Request) -> list[Supplier]:
    """Without a root or configured vendors, the project around the current folder."""
    planner = Planner(request)
    if not request.roots and not planner.config.vendors:
        here = os.path.join(os.path.realpath("."), "")
        planner = Planner(replace(request, roots=[project_around(here, ()) or here]))
    plan = planner.plan()
    with contextlib.closing(Pool(plan.jobs)) as pool:
        return [_supplier(vendor, pool) for vendor in plan.selected]


def _supplier(vendor: Vendor, pool: Pool) -> Supplier:
    if is_installed(vendor.root):
        return installed_supplier(vendor.root, vendor.name)
    evaluation = evaluate(vendor, cache_for(vendor), pool, ("convert", "keys"))
    results, index = evaluation.results, evaluation.results.index
    paths, plan = results.discover.listing.paths(), results.plan
    infos: dict[str, dict[Soc, RenderedOpInfo]] = defaultdict(dict)
    for op in index.ops:
        infos[op.type] |= {soc: info for soc, info in op.op_info.items() if soc}
    definitions = {op.type: Location(op.source) for op in reversed(index.ops)}
    definitions |= {op: info.location for op, found in infos.items() for info in found.values()}
    headers = (path for path in paths if "/aclnn_" in path)
    return Supplier(
        name=vendor.name,
        socs={op: list(found) for op, found in infos.items()},
        offer=lambda op, soc: _offer(results, plan, infos[op][soc]),
        definitions={op: _absolute(vendor, where) for op, where in definitions.items()},
        interfaces={
            squashed(stem(path)): op.type
            for path in headers
            if path.endswith(".h")
            for op in index.at(path)
            if op.owns_folder
        },
        errors=[
            replace(finding, path=os.path.join(vendor.root, finding.path), see=None)
            for finding in evaluation.findings()
            if finding.fails
        ],
    )


def _offer(results: Results, plan: KernelPlan, rendered: RenderedOpInfo) -> Offer:
    """The plan's kernels. An op that it does not cover may have been compiled by other means."""
    vendor, asked = results.vendor, (rendered.name, rendered.soc)
    info = replace(rendered.op(), location=_absolute(vendor, rendered.location))
    if planned := [k for k in plan.kernels if (k.op, k.soc) == asked]:
        kernels = [planned_candidate(kernel, vendor.root) for kernel in planned]
        return Offer(info=info, kernels=kernels, is_compiled=False)
    if compiled := [k for k in results.keys.kernels if (k.op, k.soc) == asked]:
        return Offer(info=info, kernels=[_compiled(vendor, k) for k in compiled], is_compiled=True)
    reasons = (skipped.reason for skipped in plan.skipped if (skipped.op, skipped.soc) == asked)
    unbuilt = next(reasons, "it has no kernel, neither as Ascend C source nor compiled")
    return Offer(info=info, kernels=(), is_compiled=False, unbuilt=unbuilt)


def _compiled(vendor: Vendor, record: KernelRecord) -> CandidateKernel:
    """With the key that it has in the package."""
    where = _absolute(vendor, Location(record.source))
    file = read_kernel(read_bytes(where.path), where.path)
    support = (file and file.kernel.support_info) or Support()
    return CandidateKernel(
        name=file.kernel.bin_file_name if file else stem(record.source),
        location=where,
        support=replace(support, simplified_key=record.key),
        keys=compiler_keys_in(record.key),
    )


def _absolute(vendor: Vendor, where: Location) -> Location:
    return Location(os.path.join(vendor.root, where.path), where.line)
