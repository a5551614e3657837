"""Insert simplified keys into the package's copy of each kernel, and index the kernels."""

from oppflow.core.findings import Location
from oppflow.kernels.codes import LEGACY_NOTE
from oppflow.kernels.listed import DeclaredOp
from oppflow.pipeline.steps.convert import SOC_UNKNOWN
from oppflow.pipeline.steps.state import Known, tally
from oppflow.vendors.kinds import Kind
from oppflow.work.cached_work import CachedWork


def run(known: Known, work: CachedWork) -> str:
    if not (kernel_files := known.inventory.of(Kind.KERNEL)):
        return ""
    from oppflow.kernels.project import package_kernels
    from oppflow.kernels.sources import group_kernels

    vendor, contents, top = known.vendor, known.contents, known.folder()
    sources = group_kernels(
        kernel_files,
        known.listing.folders,
        root=vendor.root,
        default_soc=vendor.soc,
        installed=known.installed,
        named=vendor.only,
    )
    for path in sources.soc_unknown:
        work.findings.append(SOC_UNKNOWN.at(Location(path), "these kernels' SoC is not known"))
    declared = [DeclaredOp(e.name, e.soc, e.kernel_file) for e in known.entries if not e.is_cpu]
    carried = {path.removeprefix(f"{top}/"): file for path, file in contents.files.items()}
    kernels = package_kernels(
        work, sources.folders, declared, known.listed, vendor.key_format, carried
    )

    for path in kernels.superseded:
        del contents.files[f"{top}/{path}"]
    contents.add(top, kernels.files)
    contents.add_members(top, kernels.members)
    contents.configs.update({f"{top}/{path}": data for path, data in kernels.configs.items()})
    known.kernels = kernels.records
    if kernels.inserted and vendor.key_format == "legacy":
        known.notes.append(LEGACY_NOTE)
    new_keys = kernels.inserted, f"new {vendor.key_format} key"
    return tally((len(kernels.records), "kernel"), new_keys)
