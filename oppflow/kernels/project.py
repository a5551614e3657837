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
from oppflow.kernels.carried import faulty_indexes
from oppflow.kernels.codes import KeyFormat
from oppflow.kernels.index import merge_configs, merge_members
from oppflow.kernels.listed import DeclaredOp, ListedKernel
from oppflow.kernels.model import KernelRecord
from oppflow.kernels.names import ConfigNames
from oppflow.kernels.optypes import catalogues_by_soc
from oppflow.kernels.packing import Packed, PackingJob, pack_folder
from oppflow.kernels.presence import check_listed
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
    """A carried file that is kept is among them, now with its op and SoC."""
    members: list[JsonMember]
    """The ops' members of each `binary_info_config.json`, in order."""
    configs: dict[str, Output]
    """Each op folder's config as generated, even where `files` holds the carried one."""
    superseded: frozenset[str]
    """The carried indexes and configs that are faulty, or lack a new key or kernel."""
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
    indexes are kept, unless they are faulty or their SoC and subpackage gain a key or a kernel.
    """
    packed = work.map(pack_folder, _jobs(folders, declared, listed, key_format)).values()
    kernels = _one_per_path(work, [kernel for part in packed for kernel in part.kernels])
    binaries = _one_per_path(work, [binary for part in packed for binary in part.binaries])
    work.findings += check_listed(folders, listed)
    names = ConfigNames(declared)
    configs = list(_merged_configs(_named(c, names) for p in packed for c in p.configs if c.soc))
    members = list(_merged_members(m for part in packed for m in part.members if m[1].soc))

    changed = {_folder_of(str(k.source)) for k in kernels if k.data or k.path not in carried}
    outdated = {folder.config_folder for folder in folders if folder.path in changed}
    indexed = {file.path for file in configs} | {member.path for member in members}
    superseded = {path for path in indexed if path in carried and _folder_of(path) in outdated}
    superseded |= faulty_indexes(work, carried, declared, set(map(_folder_of, indexed)), outdated)
    files = [
        file if file.data else _carried_or(file, carried)
        for file in (*kernels, *binaries)
        if file.soc
    ]
    files += [c if c.path in superseded else _carried_or(c, carried) for c in configs]
    return Kernels(
        files,
        members,
        {config.path: config for config in configs},
        frozenset(superseded),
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
    catalogues = catalogues_by_soc((folder.soc for folder in folders), declared, listed)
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


def _named(config: Output, names: ConfigNames) -> Output:
    folder, _, op_dir = config.path.removesuffix(".json").rpartition("/")
    return replace(config, path=f"{folder}/{names.choose(op_dir, str(config.op), config.soc)}.json")


def _merged_configs(configs: Iterable[Output]) -> Iterator[Output]:
    by_path = defaultdict(list)
    for config in configs:
        by_path[config.path].append(config)
    for path, (first, *others) in by_path.items():
        if others:
            data = merge_configs([config.content() for config in (first, *others)])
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
