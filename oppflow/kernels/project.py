"""A vendor's kernels as part of its package: keyed copies, their binaries, configs and indexes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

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
from oppflow.kernels.model import KernelRecord
from oppflow.kernels.optypes import Catalogue
from oppflow.kernels.packing import Packed, PackingJob, pack_folder
from oppflow.kernels.sources import KernelFolder

PATH_CLASH = Rule(
    "kernel-path-clash",
    Severity.ERROR,
    finds="Two different kernel files or binaries that belong at one path of the package.",
    why="Either could be a leftover of an earlier build, and only one can be shipped.",
    fix="remove or exclude the stale copy",
    fatal=True,
)


class Kernels(Struct, frozen=True):
    """What kernels add to a package. Paths start at the vendor's folder in the output."""

    files: list[Output]
    """A carried file that still stands is among them, now with its op and SoC."""
    members: list[JsonMember]
    """The ops' members of each `binary_info_config.json`, in order."""
    configs: dict[str, bytes]
    """Each op folder's config as generated, even where `files` holds the carried one."""
    superseded: frozenset[str]
    """The carried indexes that lack an inserted key, and must be joined from `members` instead."""
    records: list[KernelRecord]
    """One for each kernel, including those that are not packaged because their SoC is unknown."""

    @property
    def inserted(self) -> int:
        return sum(record.inserted for record in self.records)


def package_kernels(
    work: Work,
    folders: Sequence[KernelFolder],
    declared: Sequence[DeclaredOp],
    listed: Sequence[ListedKernel],
    key_format: KeyFormat,
    carried: Mapping[str, Output],
) -> Kernels:
    """Describe the `kernel` folder of a package. Findings go to `work`.

    `carried` holds, by path, the files that an installed vendor already has. Its configs and
    indexes stand, unless a key was inserted for their SoC and subpackage.
    """
    packed = work.map(pack_folder, _jobs(folders, declared, listed, key_format)).values()
    kernels = _one_per_path(work, [kernel for part in packed for kernel in part.kernels])
    binaries = _one_per_path(work, [binary for part in packed for binary in part.binaries])
    configs = list(_merged_configs(c for part in packed for c in part.configs if c.soc))
    members = list(_merged_members(m for part in packed for m in part.members if m[1].soc))

    keyed_folders = {_folder_of(str(kernel.source)) for kernel in kernels if kernel.data}
    outdated = {folder.config_folder for folder in folders if folder.path in keyed_folders}
    files = [
        file if file.data else _carried_or(file, carried)
        for file in (*kernels, *binaries)
        if file.soc
    ]
    files += [c if _folder_of(c.path) in outdated else _carried_or(c, carried) for c in configs]
    indexes = {member.path for member in members if member.path in carried}
    return Kernels(
        files,
        members,
        {config.path: config.data for config in configs},
        frozenset(path for path in indexes if _folder_of(path) in outdated),
        _records(kernels, packed),
    )


def digest_file(tree: Tree, path: str) -> tuple[bytes, list[Finding]]:
    return digest(tree.read(path)), []


def _jobs(
    folders: Sequence[KernelFolder],
    declared: Sequence[DeclaredOp],
    listed: Sequence[ListedKernel],
    key_format: KeyFormat,
) -> dict[str, PackingJob]:
    catalogues = {
        soc: Catalogue(
            (op for op in declared if op.soc in (soc, None)),
            (entry for entry in listed if entry.soc in (soc, None)),
        )
        for soc in {folder.soc for folder in folders}
    }
    return {
        folder.path or ".": PackingJob(
            folder, catalogues[folder.soc].clues(folder.op_dir, folder.names), key_format
        )
        for folder in sorted(folders, key=lambda folder: folder.path)
    }


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def _carried_or(file: Output, carried: Mapping[str, Output]) -> Output:
    original = carried.get(file.path)
    return replace(original, op=file.op, soc=file.soc) if original else file


def _records(kernels: list[Output], packed: Iterable[Packed]) -> list[KernelRecord]:
    keys = {
        kernel.source: key
        for part in packed
        for kernel, key in zip(part.kernels, part.keys, strict=True)
    }
    return [
        KernelRecord(str(k.op), k.soc, str(k.source), keys[k.source], bool(k.data)) for k in kernels
    ]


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
        by_op[member.path, member.op].append(member)
    for first, *others in by_op.values():
        if others:
            first = replace(first, text=merge_members(first.op, [m.text for m in (first, *others)]))
        yield first
