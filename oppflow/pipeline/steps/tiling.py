"""Generate each op's tiling header, from its sources or from the vendor's compiled library."""

import os
from typing import TYPE_CHECKING

from msgspec.structs import replace

from oppflow.core.findings import Location
from oppflow.core.omissions import Omission
from oppflow.core.socs import Soc, soc_label
from oppflow.core.wording import counted
from oppflow.ops.kernel_entry import stray_kernels
from oppflow.pipeline.config import TilingLibrary
from oppflow.pipeline.steps.accounting import NamedOp, account
from oppflow.pipeline.steps.state import Results, TilingResult, wanted_by
from oppflow.publish.selection import Contents
from oppflow.reports.record import LayoutRecord
from oppflow.work.cached_work import CachedWork

if TYPE_CHECKING:
    from oppflow.tiling.header import Headers
    from oppflow.tiling.project import Project


def run(earlier: Results, work: CachedWork) -> TilingResult:
    if library := earlier.vendor.config.tiling_library:
        return _result(earlier, work, _from_library(earlier, work, library), {})
    if not earlier.index.sources.cpp:
        return TilingResult()
    from oppflow.tiling.project import Project

    project = Project(work, earlier.index)
    result = _result(earlier, work, project.headers(wanted_by(earlier.vendor)), project.registered)
    omitted = _omitted(earlier, work, project) if earlier.declares_ops else []
    return replace(result, users=project.users, index=project.index, omitted=omitted)


def _result(
    earlier: Results, work: CachedWork, headers: "Headers", registered: dict[str, Location]
) -> TilingResult:
    if earlier.keys.kernels:
        from oppflow.tiling.compiled import check_compiled

        check_compiled(work, earlier.keys.kernels, headers.layouts, registered)
    structs = {layout.struct for layout in headers.layouts}
    return TilingResult(
        [
            LayoutRecord(s.op, soc_label(s.soc), s.struct, s.size, s.fingerprint, s.fields)
            for s in headers.layouts
        ],
        contents=Contents.of(earlier.folder("tiling"), headers.outputs),
        summary=counted((len(headers.outputs), "header"), (len(structs), "struct")),
    )


def _omitted(earlier: Results, work: CachedWork, project: "Project") -> list[Omission]:
    """The ops that only a tiling registration or a kernel's source names."""
    explained, named = [], []
    for op, where in project.registered.items():
        # An op's tiling code may also serve an op that another package declares.
        served = project.users.get(where.path, set()) - {op}
        if others := sorted(served.intersection(o.type for o in earlier.index.ops if o.op_info)):
            reason = f"it shares the tiling data of {others[0]}, but has no definition here"
            explained.append(Omission(op, reason, where.path, where.line))
        else:
            named.append(NamedOp(op, where, "a tiling registration"))
    for name, where in stray_kernels(work, project.index).items():
        named.append(NamedOp(name, where, "a kernel"))
    return account(earlier, work, explained, named)


def _from_library(earlier: Results, work: CachedWork, library: TilingLibrary) -> "Headers":
    from oppflow.tiling.header import Headers
    from oppflow.tiling.library.load import headers_from_library, loaded_files

    socs: dict[str, list[Soc | None]] = {}
    for info in earlier.index.op_info:
        if not info.is_cpu:
            socs.setdefault(info.name, []).append(info.soc)
    root = earlier.vendor.root
    path = os.path.join(root, library.path)
    loaded = [(file, work.stamps.of(os.path.relpath(file, root))[1]) for file in loaded_files(path)]
    return work.once(
        library.path,
        (loaded, socs, library),
        lambda: headers_from_library(path, library.path, socs, library.keys, library.timeout),
        Headers,
    )
