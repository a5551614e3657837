"""The kernels that a change makes a build compile again, and why."""

from contextlib import closing

from msgspec import Struct

from oppflow.core.findings import UsageError, printable
from oppflow.core.outputs import digest
from oppflow.core.socs import Soc
from oppflow.core.work import silently
from oppflow.kernelplan.fingerprint import fingerprints
from oppflow.kernelplan.model import KernelPlan
from oppflow.pipeline.revisions import state_at
from oppflow.pipeline.steps.state import Results
from oppflow.vendors.git import GitError, git
from oppflow.vendors.merge_base import merge_base
from oppflow.work.cache import Cache
from oppflow.work.cached_work import CachedWork
from oppflow.work.file_state import Stamp, Stamps
from oppflow.work.pool import Pool
from oppflow.work.user_cache import user_cache

Reasons = dict[tuple[Soc, str], str]
"""By a kernel's SoC and `bin_filename`."""


class _KernelDigests(Struct, frozen=True, array_like=True):
    entry: bytes
    whole: bytes


_Digests = dict[tuple[Soc, str], _KernelDigests]


def to_recompile(revision: str, now: Results, jobs: int | None, *, use_cache: bool) -> Reasons:
    vendor = now.vendor
    cache = user_cache(vendor.root) if use_cache and not vendor.only else Cache(None)
    with closing(Pool(jobs)) as pool:
        try:
            commit = merge_base(vendor.root, revision)
            before = cache.load("base-kernels", _Digests, (commit, vendor)) or {}
            if not before and git(vendor.root, "ls-tree", commit):
                with state_at(commit, vendor, cache, pool) as base:
                    before = _digests(base.results, Cache(None), pool)
                cache.store("base-kernels", before, (commit, vendor))
        except GitError as error:
            raise UsageError(printable(f"{vendor.root}: --since: {error}")) from None
        return {
            kernel: _reason(digests, before.get(kernel))
            for kernel, digests in _digests(now, cache, pool).items()
            if digests != before.get(kernel)
        }


def _digests(results: Results, cache: Cache, pool: Pool) -> _Digests:
    vendor, plan = results.vendor, results.plan or KernelPlan()
    stamps = Stamps(vendor.root, cache.load("stamps", dict[str, Stamp]))
    paths = results.discover.listing.paths()
    work = CachedWork(paths, stamps, cache, pool, silently, vendor.defines)
    entries = {(k.soc, k.bin_filename): digest(bytes(k.entry)) for k in plan.kernels}
    found = fingerprints(work, results.index, plan)
    return {kernel: _KernelDigests(entries[kernel], whole) for kernel, whole in found.items()}


def _reason(now: _KernelDigests, before: _KernelDigests | None) -> str:
    if before is None:
        return "it is new"
    if now.entry != before.entry:
        return "its config entry changed"
    return "its sources, tiling data, op-info or compile options changed"
