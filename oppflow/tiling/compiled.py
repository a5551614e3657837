"""The space that compiled kernels have for tiling data, compared with the current structs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.kernels.folder import kernels_of
from oppflow.kernels.model import KernelRecord
from oppflow.kernels.reader import document_of, read_kernel
from oppflow.tiling.header import StructSummary

KERNEL_OLDER = Rule(
    "kernel-older-than-struct",
    Severity.WARNING,
    finds="Compiled kernels whose `opParaSize` is less than the size of every tiling struct that "
    "their op registers, once per op and SoC.",
    why="The compiler makes room for the whole struct, so they were compiled from older sources. "
    "The host's tiling data does not fit.",
    fix="compile the kernels again",
    sums_up_folder=True,
)


class SizeJob(Struct, frozen=True):
    struct: StructSummary
    registered_at: Location | None
    kernels: list[str]


def check_compiled(
    work: Work,
    kernels: Iterable[KernelRecord],
    layouts: Iterable[StructSummary],
    registered: Mapping[str, Location],
) -> None:
    """A kernel may hold only some tiling keys, so the smallest struct is all that it must fit."""
    largest_first = sorted((s for s in layouts if s.is_registered), key=lambda s: -s.size)
    smallest = {(struct.op, struct.soc): struct for struct in largest_first}
    paths: dict[tuple[str, Soc | None], list[str]] = defaultdict(list)
    for kernel in kernels:
        paths[kernel.op, kernel.soc].append(kernel.source)
    jobs = {
        f"{op}#{soc}": SizeJob(replace(struct, soc=soc), registered.get(op), sources)
        for (op, soc), sources in paths.items()
        if (struct := smallest.get((op, soc)) or smallest.get((op, None)))
    }
    work.map(compare_sizes, jobs)


def compare_sizes(tree: Tree, job: SizeJob) -> tuple[None, list[Finding]]:
    struct, short = job.struct, []
    for path in job.kernels:
        file = read_kernel(tree.read(path), path)
        # A kernel for fixed shapes has its tiling data compiled in.
        if file and (support := file.kernel.support_info) and support.op_mode != "static":
            size = file.kernel.op_para_size
            if type(size) is int and 0 < size < struct.size:
                short.append(file)
    if not short:
        return None, []
    finding = KERNEL_OLDER.at(
        document_of(short[0]).locate("opParaSize"),
        f"{kernels_of(len(short), struct.op)} cannot hold the {struct.size} bytes of "
        f"{quoted(struct.struct)}: opParaSize is {short[0].kernel.op_para_size}",
        op=struct.op,
        soc=struct.soc,
        see=job.registered_at,
    )
    return None, [finding]
