"""What became of each kernel of a build, as findings and as figures for the run record."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from oppflow.compile.model import KernelOutcome
from oppflow.core.findings import Finding, Location, Severity, printable, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc
from oppflow.core.wording import plural, some
from oppflow.kernelplan.model import PlannedKernel
from oppflow.kernels.sources import KERNEL_ROOT
from oppflow.reports.record import CompileRecord, KernelTime

KERNEL_FAILED = Rule(
    "kernel-compile-failed",
    Severity.ERROR,
    finds="A kernel for which the compiler failed, or left no complete files.",
    why="The package would lack it. The compiler and the build can both exit with 0 all the same.",
    fix="correct the error; the log has all that the compiler printed",
    fatal=True,
)
CACHE_MISMATCH = Rule(
    "kernel-cache-mismatch",
    Severity.ERROR,
    finds="A cached kernel that `verify` compiled again, and that came out differently.",
    why="Either the compiler does not repeat its output, or the kernel depends on something that "
    "the cache does not know of. Then other hits may be out of date too.",
    fix="compile the kernel twice by hand; if those agree, empty the kernel cache and report this",
)
CACHE_BYPASSED = Rule(
    "kernel-cache-bypassed",
    Severity.WARNING,
    finds="A kernel in a compiled package for which the build did not call oppflow's wrapper.",
    why="It is not cached, and may be left from an earlier build.",
    fix="let the build find asc_opc or opc on PATH; source CANN's scripts in `setup`, not later",
)

SLOWEST_KEPT = 10

_MAX_ERROR_CHARACTERS = 500
_NAMES_SHOWN = 3


def kernel_findings(
    soc: Soc, outcomes: Iterable[KernelOutcome], planned: Sequence[PlannedKernel]
) -> Iterator[Finding]:
    """`planned` are the SoC's. Each log's path starts at the vendor's root."""
    places = {k.op: Location(k.source) if k.source else k.location for k in planned}
    for kernel in outcomes:
        if kernel.status == "failed":
            cause = printable(kernel.error[:_MAX_ERROR_CHARACTERS]) or "the compiler gave no reason"
            rule, what = KERNEL_FAILED, f"did not compile: {cause}"
        elif kernel.status == "mismatch":
            rule, what = CACHE_MISMATCH, f"differs from the cached copy: {printable(kernel.why)}"
        else:
            continue
        yield rule.at(
            places.get(kernel.op, Location(".")),
            f"{quoted(kernel.name, 200)} {what}",
            op=kernel.op,
            soc=soc,
            subject=kernel.name,
            see=Location(kernel.log) if kernel.log else None,
        )


def bypassed(
    soc: Soc,
    files: Iterable[str],
    outcomes: Iterable[KernelOutcome],
    planned: Sequence[PlannedKernel],
) -> Iterator[Finding]:
    """A finding for each op with binaries among the package's `files` that no outcome explains."""
    wrapped, by_name = {kernel.name for kernel in outcomes}, {k.bin_filename: k for k in planned}
    names: dict[str | None, list[str]] = defaultdict(list)
    for path in files:
        if path.startswith(f"{KERNEL_ROOT}/{soc}/") and path.endswith(".o"):
            name = path.rpartition("/")[2].removesuffix(".o")
            # One call may leave several binaries, such as `<name>_deterministic`.
            stems = [name, *(name[: end.start()] for end in re.finditer("_", name))]
            if wrapped.isdisjoint([name] if name in by_name else stems):
                names[next((by_name[s].op for s in stems if s in by_name), None)].append(name)
    places = {kernel.op: kernel.location for kernel in planned}
    for op, its in names.items():
        message = f"{plural(len(its), 'kernel')} did not go through the cache: "
        where = places[op] if op else Location(".")
        yield CACHE_BYPASSED.at(where, message + printable(some(its, _NAMES_SHOWN)), op=op, soc=soc)


def compile_record(outcomes: Mapping[Soc, list[KernelOutcome]], planned: int) -> CompileRecord:
    every = [(soc, kernel) for soc, kernels in outcomes.items() for kernel in kernels]
    counts = Counter(kernel.status for _, kernel in every)
    compiled = [(soc, kernel) for soc, kernel in every if kernel.status != "hit"]
    why = defaultdict(list)
    for soc, kernel in compiled:
        why["chosen for verifying" if kernel.status == "mismatch" else kernel.why].append(
            f"{kernel.name} on {soc}"
        )
    times = [KernelTime(kernel.name, soc, round(kernel.seconds, 3)) for soc, kernel in compiled]
    return CompileRecord(
        socs=list(outcomes),
        planned=planned,
        hits=counts["hit"],
        misses=counts["miss"],
        failed=counts["failed"],
        mismatches=counts["mismatch"],
        seconds_compiling=round(sum(kernel.seconds for kernel in times), 3),
        seconds_saved=round(sum(k.seconds for _, k in every if k.status == "hit"), 3),
        why_missed=dict(sorted(why.items(), key=lambda item: (-len(item[1]), item[0]))),
        slowest=sorted(times, key=lambda kernel: -kernel.seconds)[:SLOWEST_KEPT],
    )
