"""The faults of an installed package's kernels and their indexes."""

import os
from collections.abc import Sequence
from glob import glob

from msgspec.structs import replace

from oppflow.core.findings import Finding
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.kernels.listed import DeclaredOp
from oppflow.kernels.sources import KERNEL_ROOT
from oppflow.kernels.verify import verify_kernels
from oppflow.vendors.runtime_files import PackagedOp


def kernel_findings(
    folder: str, ops: Sequence[PackagedOp], only: str | None = None
) -> list[Finding]:
    """With `only`, just that op's kernels are read."""
    declared = [DeclaredOp(op.name, op.soc, op.get("opFile", "value") or None) for op in ops]
    files = _kernel_files(folder)
    verdict = verify_kernels(Work(Tree(folder, files.values())), files, declared, only)
    return [replace(finding, path=f"{folder}/{finding.path}") for finding in verdict.findings]


def _kernel_files(folder: str) -> dict[str, str]:
    """Where each lies. One SoC's folder may be a link to another's, whose kernels it shares."""
    files: dict[str, str] = {}
    top = os.path.realpath(folder)
    # The second level is that of subpackages.
    for pattern in ("*/*/", "*/*/*/"):
        for place in glob(f"{KERNEL_ROOT}/{pattern}", root_dir=folder):
            real = os.path.relpath(os.path.realpath(f"{folder}/{place}"), top)
            names = next(os.walk(f"{folder}/{place}"), ("", [], []))[2]
            files |= {place + name: f"{real}/{name}" for name in names}
    return files
