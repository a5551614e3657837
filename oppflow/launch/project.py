"""The launch step of a vendor's build."""

import posixpath
from collections.abc import Sequence

from msgspec import Struct

from oppflow.core.findings import Finding, Location, did_you_mean, quoted
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.launch.reader import KernelFiles, is_gpu_kernel, pair_files, read_kernel
from oppflow.launch.rules import BAD_SWEEP, NOT_A_MAPPING
from oppflow.launch.settings import Extents, LaunchSettings
from oppflow.launch.solver import check_smallest


class LaunchJob(Struct, frozen=True):
    files: KernelFiles
    sweep: dict[str, Extents] | None


def check_launches(work: Work, paths: Sequence[str], settings: LaunchSettings) -> int:
    """Check the kernels that these JSON files describe, run their sweeps, and count them."""
    kernels = pair_files(paths)
    jobs = {k.mapping or k.shape_info: LaunchJob(k, settings.sweeps.get(k.name)) for k in kernels}
    names = {kernel.name for kernel in kernels}
    folder = Location(posixpath.dirname(min(paths, default="")) or ".")
    for name in sorted(settings.sweeps.keys() - names):
        message = f"a sweep is configured for {quoted(name)}, but there is no such kernel"
        hint = did_you_mean(name, names) or "name a kernel that is in an akg_kernel_meta folder"
        work.findings.append(BAD_SWEEP.at(folder, message, subject=name, help=hint))
    is_kernel = work.map(check_kernel, jobs)
    return sum(is_kernel.get(name, True) for name in jobs)


def check_kernel(tree: Tree, job: LaunchJob) -> tuple[bool, list[Finding]]:
    """Whether the files are those of a GPU kernel, and what is wrong with it."""
    if job.sweep is None and not is_gpu_kernel(tree.text, job.files):
        message = "not checked, because it has no blockIdx or threadIdx entry"
        return False, [NOT_A_MAPPING.at(Location(job.files.mapping), message)]
    kernel = read_kernel(tree.text, job.files)
    if job.sweep is None:
        return True, check_smallest(kernel)
    # Only a sweep pays for importing numpy.
    from oppflow.launch.sweep import sweep

    return True, sweep(kernel, job.sweep, keep=0).findings
