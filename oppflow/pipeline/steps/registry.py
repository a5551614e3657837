"""Merge the torch_npu registry, for a vendor that configures one."""

import os

from oppflow.core.wording import counted
from oppflow.pipeline.steps.state import RegistryResult, Results
from oppflow.publish.selection import Contents
from oppflow.registry.project import build_registry
from oppflow.work.cached_work import CachedWork


def run(earlier: Results, work: CachedWork) -> RegistryResult:
    settings = earlier.vendor.config.registry
    if settings is None:
        return RegistryResult()
    for path in (settings.native, settings.plugin):
        # Only its folder shows that a file has become a link.
        work.stamps.of((os.path.dirname(path) or ".") + "/")
    op_types = sorted({info.name for info in earlier.index.op_info})
    outputs, torch_functions = build_registry(work, settings, op_types)
    served = sum(map(len, torch_functions.values()))
    return RegistryResult(
        torch_functions,
        contents=Contents.of(earlier.folder("registry"), outputs),
        summary=counted((len(outputs), "file"), (served, "matching torch function")),
    )
