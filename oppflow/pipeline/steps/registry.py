"""Merge the torch_npu registry, for a vendor that configures one."""

import os

from oppflow.pipeline.steps.state import Known, tally
from oppflow.registry.project import build_registry
from oppflow.work.cached_work import CachedWork


def run(known: Known, work: CachedWork) -> str:
    settings = known.vendor.config.registry
    if settings is None:
        return ""
    for path in (settings.native, settings.plugin):
        # Only its folder shows that a file has become a link.
        known.stamps.of((os.path.dirname(path) or ".") + "/")
    op_types = sorted({entry.name for entry in known.entries})
    outputs, known.torch_functions = build_registry(work, settings, op_types)
    known.contents.add(known.folder("registry"), outputs)
    served = sum(map(len, known.torch_functions.values()))
    return tally((len(outputs), "file"), (served, "matching torch function"))
