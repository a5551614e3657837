"""Insert simplified keys into the package's copy of each kernel, and index the kernels."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from oppflow.core.findings import Finding, Location
from oppflow.core.outputs import JsonMember, Output
from oppflow.core.socs import ANY_SOC, soc_of
from oppflow.kernels.codes import LEGACY_NOTE
from oppflow.kernels.listed import DeclaredOp
from oppflow.pipeline.steps.convert import SOC_UNKNOWN
from oppflow.pipeline.steps.state import Known, tally
from oppflow.vendors.kinds import Kind
from oppflow.work.cached_work import CachedWork

if TYPE_CHECKING:
    from oppflow.kernels.project import Kernels


_SHELF = re.compile(r"op_impl/ai_core/tbe/kernel/([^/]+/.+)/[^/]+")
"""CANN's own packages put a level, as in `ascend910b/ops_nn`, between a SoC and its op folders.

Such a shelf has its own configs and index, so it is packaged as if it were a SoC.
"""

_Tagged = TypeVar("_Tagged", Output, JsonMember, Finding)


def run(known: Known, work: CachedWork) -> str:
    if not known.inventory.of(Kind.KERNEL):
        return ""
    from oppflow.kernels.project import KernelFolder, package_kernels

    vendor = known.vendor
    folders = []
    for path, names in _kernel_folders(known):
        # The outermost comes first, since an op's own folder could look like a SoC too.
        soc = soc_of("", [*path.split("/"), *vendor.root.split("/")[:-4:-1]]) or vendor.soc
        if soc is None and not any(f"{path}/{name}".lstrip("/") in vendor.only for name in names):
            work.findings.append(
                SOC_UNKNOWN.at(Location(path or "."), "these kernels' SoC is not known")
            )
        if known.installed and (shelf := _SHELF.fullmatch(path)):
            soc = shelf[1]
        # Kernels of an unknown SoC are checked, but not packaged.
        folders.append(KernelFolder(path, soc or ANY_SOC, names))
    declared = [DeclaredOp(e.name, e.soc, e.kernel_file) for e in known.entries if not e.is_cpu]
    for place in sorted({folder.soc for folder in folders if "/" in folder.soc}):
        declared += [replace(op, soc=place) for op in declared if place.startswith(f"{op.soc}/")]
    kernels = package_kernels(work, folders, declared, known.listed, vendor.key_format)
    work.findings = _unshelved(work.findings)
    _add_to_package(known, kernels)
    known.kernels = _unshelved([file for file in kernels.outputs if file.source and file.digest])
    if kernels.inserted and vendor.key_format == "legacy":
        known.notes.append(LEGACY_NOTE)
    return tally((kernels.count, "kernel"), (kernels.inserted, f"new {vendor.key_format} key"))


def _kernel_folders(known: Known) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each folder's files, but for JSON files that are not wanted or are no kernels."""
    kernels = set(known.inventory.of(Kind.KERNEL))
    for folder in sorted({path[: path.rfind("/") + 1] for path in kernels}):
        names = known.listing.folders[folder]
        kept = [n for n in names if folder + n in kernels or not n.lower().endswith(".json")]
        yield folder.removesuffix("/"), tuple(kept)


def _unshelved(items: list[_Tagged]) -> list[_Tagged]:
    return [replace(x, soc=x.soc.split("/")[0]) if x.soc and "/" in x.soc else x for x in items]


def _add_to_package(known: Known, kernels: "Kernels") -> None:
    """An index that the vendor already has stands, unless a key was inserted for its SoC."""
    top, carried = known.folder(), known.contents.files
    changed = set(kernels.changed_socs)
    outputs = []
    for output in kernels.outputs:
        if output.soc == ANY_SOC:
            continue
        if not output.source:
            known.contents.configs[f"{top}/{output.path}"] = output.data
        original = carried.get(f"{top}/{output.path}")
        if original and (not output.data if output.source else output.soc not in changed):
            output = replace(original, op=output.op, soc=output.soc)
        outputs.append(output)
    known.contents.add(top, _unshelved(outputs))
    members = [member for member in kernels.members if member.soc != ANY_SOC]
    for path in {member.path for member in members if member.soc in changed}:
        carried.pop(f"{top}/{path}", None)
    known.contents.add_members(top, _unshelved(members))
