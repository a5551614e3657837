"""Generate each op's tiling header, from its sources or from the vendor's compiled library."""

import os
from typing import TYPE_CHECKING

from oppflow.core.socs import ANY_SOC
from oppflow.pipeline.config import TilingLibrary
from oppflow.pipeline.steps.discover import wanted_by
from oppflow.pipeline.steps.state import Known, tally
from oppflow.reports.record import LayoutRecord
from oppflow.work.cached_work import CachedWork

if TYPE_CHECKING:
    from oppflow.tiling.project import Headers, Target


def run(known: Known, work: CachedWork) -> str:
    library, sources = known.vendor.config.tiling_library, known.inventory.cpp
    is_wanted = wanted_by(known.vendor)
    within = list(filter(is_wanted, sources)) if is_wanted else []
    if not library and not (within if is_wanted else sources):
        return ""
    from oppflow.tiling.project import Target, headers_from_sources

    targets = [
        Target(entry.name, entry.soc, entry.kernel_file, entry.location.path)
        for entry in known.entries
        if not entry.is_cpu
    ]
    if library:
        headers = _from_library(known, work, library, targets)
    else:
        headers = headers_from_sources(work, sources, targets, within)
    known.contents.add(known.folder("tiling"), headers.outputs)
    known.headers = headers.outputs
    known.layouts = [
        LayoutRecord(s.op, s.soc or ANY_SOC, s.struct, s.size, s.fingerprint)
        for s in headers.layouts
    ]
    return tally(
        (len(known.headers), "header"), (len({s.struct for s in headers.layouts}), "struct")
    )


def _from_library(
    known: Known, work: CachedWork, library: TilingLibrary, targets: list["Target"]
) -> "Headers":
    from oppflow.tiling.library.load import headers_from_library, loaded_files
    from oppflow.tiling.project import Headers

    root = known.vendor.root
    path = os.path.join(root, library.path)
    loaded = [
        (file, known.stamps.of(os.path.relpath(file, root))[1]) for file in loaded_files(path)
    ]
    return work.once(
        library.path,
        (loaded, targets, library),
        lambda: headers_from_library(path, library.path, targets, library.keys, library.timeout),
        Headers,
    )
