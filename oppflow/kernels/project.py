"""A vendor's kernels as part of its package: keyed copies, their binaries, configs and indexes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.outputs import JsonMember, Output, digest
from oppflow.core.rules import Rule
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.kernels.codes import KeyFormat
from oppflow.kernels.index import merge_configs, merge_members
from oppflow.kernels.listed import DeclaredOp, ListedKernel
from oppflow.kernels.optypes import Catalogue
from oppflow.kernels.packing import KernelFolder, PackingJob, pack_folder

__all__ = ["DeclaredOp", "KernelFolder", "Kernels", "package_kernels"]

PATH_CLASH = Rule(
    "kernel-path-clash",
    Severity.ERROR,
    finds="Two different kernel files or binaries that belong at one path of the package.",
    why="Either could be a leftover of an earlier build, and only one can be shipped.",
    fix="remove or exclude the stale copy",
    fatal=True,
)


class Kernels(Struct, frozen=True):
    outputs: list[Output]
    members: list[JsonMember]
    """The ops' members of each SoC's `binary_info_config.json`, in order."""
    count: int
    inserted: int
    changed_socs: list[str]
    """The SoCs in which some key was inserted."""


def package_kernels(
    work: Work,
    folders: Sequence[KernelFolder],
    declared: Sequence[DeclaredOp],
    listed: Sequence[ListedKernel],
    key_format: KeyFormat,
) -> Kernels:
    """Describe the `kernel` folder of a package. Findings go to `work`."""
    catalogues = {
        soc: Catalogue(
            (op for op in declared if op.soc in (soc, None)),
            (entry for entry in listed if entry.soc in (soc, None)),
        )
        for soc in {folder.soc for folder in folders}
    }
    jobs = {
        folder.path or ".": PackingJob(
            folder, catalogues[folder.soc].clues(folder.op_dir, folder.names), key_format
        )
        for folder in sorted(folders, key=lambda folder: folder.path)
    }
    packed = work.map(pack_folder, jobs).values()
    kernels = _one_per_path(work, [kernel for part in packed for kernel in part.kernels])
    binaries = _one_per_path(work, [binary for part in packed for binary in part.binaries])
    configs = _merged_configs(config for part in packed for config in part.configs)
    members = _merged_members(member for part in packed for member in part.members)
    changed = [kernel.soc for kernel in kernels if kernel.data and kernel.soc]
    outputs = [*kernels, *binaries, *configs]
    return Kernels(outputs, list(members), len(kernels), len(changed), sorted(set(changed)))


def digest_file(tree: Tree, path: str) -> tuple[bytes, list[Finding]]:
    return digest(tree.read(path)), []


def _one_per_path(work: Work, files: list[Output]) -> list[Output]:
    """Drop the copies that several source folders hold, and report those that differ."""
    by_path: dict[str, Output] = {}
    rivals = [
        (first, file)
        for file in files
        if (first := by_path.setdefault(file.path, file)).source != file.source
    ]
    unread = {str(file.source) for pair in rivals for file in pair if not file.digest}
    digests = work.map(digest_file, {path: path for path in sorted(unread)}) if unread else {}
    for first, other in rivals:
        kept, dropped = str(first.source), str(other.source)
        if digests.get(kept, first.digest) != digests.get(dropped, other.digest):
            message = (
                f"differs from {quoted(kept, 200)}, and both belong at {quoted(other.path, 200)}"
            )
            work.findings.append(
                PATH_CLASH.at(
                    Location(dropped), message, op=other.op, soc=other.soc, see=Location(kept)
                )
            )
    return list(by_path.values())


def _merged_configs(configs: Iterable[Output]) -> Iterator[Output]:
    by_path = defaultdict(list)
    for config in configs:
        by_path[config.path].append(config)
    for path, (first, *others) in by_path.items():
        if others:
            data = merge_configs([config.data for config in (first, *others)])
            first = Output.of(path, data, first.op, first.soc)
        yield first


def _merged_members(members: Iterable[tuple[str, JsonMember]]) -> Iterator[JsonMember]:
    by_op = defaultdict(list)
    for _, member in sorted(members, key=lambda pair: pair[0]):
        by_op[member.soc, member.op].append(member)
    for first, *others in by_op.values():
        if others:
            first = replace(first, text=merge_members(first.op, [m.text for m in (first, *others)]))
        yield first
