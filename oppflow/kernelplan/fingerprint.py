"""Telling from two checkouts which kernels a build would compile again.

A fingerprint covers those parts of the cache key that a checkout holds. It lacks the toolkit, the
environment and the headers that a build downloads, so it is an estimate and never a cache key.
"""

from functools import cache

import msgspec
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError
from oppflow.core.outputs import digest
from oppflow.core.socs import Soc
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.cpp.preprocess.closure import (
    Include,
    ScannedSource,
    every_candidate,
    include_closure,
    scan_source,
)
from oppflow.cpp.preprocess.includes import path_beside
from oppflow.kernelplan.model import KernelPlan
from oppflow.kernelplan.shared_files import AscendcOps, ascendc_ops
from oppflow.ops.cmake import KERNEL_OPTIONS
from oppflow.ops.index import Op, OpIndex
from oppflow.ops.layout import Role, by_folder, role_of, staged_path
from oppflow.tiling.host.struct_files import StructFiles
from oppflow.tiling.host.survey import survey_project

ADAPTER_GENERATOR = "ascendc_impl_build.py"


def fingerprints(work: Work, index: OpIndex, plan: KernelPlan) -> dict[tuple[Soc, str], bytes]:
    """A digest for each planned kernel, by its SoC and its `bin_filename`."""
    sources = _Sources(work, index)
    ops = {(op.type, soc): op for op in index.ops if op.is_ai_core for soc in op.op_info}
    items = ascendc_ops(work) or {}
    generators = work.map(
        scan_folder, {path: [path] for path in work.tree.named(ADAPTER_GENERATOR)}
    )

    @cache
    def shared(op_type: str, soc: Soc, source: str | None) -> bytes:
        op = ops[op_type, soc]
        closures = sources.of_kernel(source), sources.of_tiling(op_type)
        return _digest(op.op_info[soc].text, _options(index, op, soc, items), generators, closures)

    return {
        (k.soc, k.bin_filename): _digest(
            bytes(k.entry), k.optional_input_mode, k.arguments, shared(k.op, k.soc, k.source)
        )
        for k in plan.kernels
    }


def scan_folder(tree: Tree, paths: list[str]) -> tuple[dict[str, ScannedSource], list[Finding]]:
    """A unit of work. Other steps report a file that cannot be read."""
    scanned = {}
    for path in paths:
        try:
            scanned[path] = scan_source(tree.read(path))
        except InputError as error:
            scanned[path] = ScannedSource(error.finding.message, (), computed=False)
    return scanned, []


class _Sources:
    """Digests of include closures."""

    def __init__(self, work: Work, index: OpIndex) -> None:
        cpp = index.sources.cpp
        folders = work.map(scan_folder, by_folder(cpp)).values()
        self._scanned = {path: each for folder in folders for path, each in folder.items()}
        surveys = survey_project(work, cpp, index.sources.includers, index.sources.tiling_files)
        self._struct_files = StructFiles(surveys.values())
        self._kernel_side = [path for path in cpp if role_of(path) in (Role.KERNEL, Role.OTHER)]
        self._originals: dict[str, list[str]] = {}
        for path in self._kernel_side:
            self._originals.setdefault(staged_path(path), []).append(path)
        self._staged = Tree("", self._originals)
        self._in_checkout = cache(lambda *asked: every_candidate(work.tree, *asked))
        self._in_staged = cache(self._staged_candidates)
        self.of_kernel, self.of_tiling = cache(self._of_kernel), cache(self._of_tiling)

    def _of_kernel(self, source: str | None) -> bytes:
        closure = include_closure([source or ""], self._scanned.get, self._in_staged)
        if closure.computed:
            closure.files = {path: self._scanned[path].digest for path in self._kernel_side}
        return _digest(closure)

    def _of_tiling(self, op_type: str) -> bytes:
        files = self._struct_files.of(op_type)
        closure = include_closure(files, self._scanned.get, self._in_checkout)
        return _digest(self._scanned if closure.computed else closure.files)

    def _staged_candidates(self, includer: str, include: Include) -> list[str]:
        """A kernel may name a header by its staged path, or by its path in the checkout."""
        beside = path_beside(includer, include.name)
        if include.quoted and beside in self._scanned:
            return [beside]
        name = Include(staged_path(include.name), include.quoted)
        found = every_candidate(self._staged, staged_path(includer), name)
        return [path for staged in found for path in self._originals[staged]]


def _options(index: OpIndex, op: Op, soc: Soc, items: AscendcOps) -> list[object]:
    """What the build writes into the op's adapter."""
    cmake = index.sources.cmake_of(op.folder)
    calls = [*cmake.called(KERNEL_OPTIONS), cmake.kernel_sources(soc)]
    own = (replace(item, compute_units=[]) for item, _ in items.get(op.type, ()))
    return [*(call.arguments for call in calls if call), *own]


def _digest(*things: object) -> bytes:
    return digest(msgspec.msgpack.encode(things, order="deterministic"))
