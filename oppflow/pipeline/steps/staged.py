"""Shipping a package that the project's own build has staged: all of it, and nothing else.

Its libraries and kernels were compiled for its op-info, so the sources never add to that. They
are only compared with it.
"""

import os
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.omissions import Omission
from oppflow.core.outputs import Output
from oppflow.core.rules import Rule
from oppflow.core.socs import soc_label
from oppflow.core.wording import plural, some
from oppflow.opinfo.convert import OpInfoFile, Options, convert_file, member_of, merge
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.ops.layout import is_cpp
from oppflow.pipeline.steps.accounting import is_packaged
from oppflow.pipeline.steps.state import CarriedPackage, Results, StepResult, wanted_by
from oppflow.publish.selection import Contents
from oppflow.vendors.built import list_package, staged_folders
from oppflow.vendors.inventory import is_build_folder, take_inventory
from oppflow.vendors.kinds import Kind
from oppflow.vendors.needs import is_library, library_findings
from oppflow.vendors.runtime_files import PackagedOp, is_op_info, soc_read_for
from oppflow.vendors.walk import Listing, matcher
from oppflow.work.cached_work import CachedWork

STAGED_UNUSED = Rule(
    "staged-package-unused",
    Severity.WARNING,
    finds="A package in a build folder that is not shipped, because it has another vendor's name "
    "or no op-info.",
    why="The output lacks the libraries that the project's build made.",
    fix="run the project's build to its end, or delete or exclude the folder",
)
STAGED_AMBIGUOUS = Rule(
    "staged-package-ambiguous",
    Severity.ERROR,
    finds="Two staged packages of one vendor, of which neither holds all of the other.",
    why="Either could be a leftover of an earlier build, and only one can be shipped.",
    fix="delete or exclude the stale one",
    fatal=True,
)
STAGED_STALE = Rule(
    "staged-package-stale",
    Severity.WARNING,
    finds="A staged package whose op-info differs from that of the sources, or that lacks some of "
    "the project's ops or kernels.",
    why="It is shipped as it was built, so the output is not what the sources now say.",
    fix="run the project's build again, or delete or exclude its build folder",
)

_SIGNATURE_GROUP = re.compile(r"(?:in|out)put\d+|attr(?:_.*)?")
_NAMES_SHOWN = 5


def find_package(earlier: Results, work: CachedWork) -> str | None:
    """The staged folder to ship, if there is one."""
    vendor, copies = earlier.vendor, {}
    if earlier.discover.installed or vendor.only:
        return None
    listing = earlier.discover.listing
    tops = tuple(f for f, names in listing.folders.items() if f and is_build_folder(f, names))
    for folder in staged_folders(listing, tops, work.stamps.scan):
        paths = [path.removeprefix(folder) for path in _listing(earlier, work, folder).paths()]
        if not paths:
            continue
        where, name = Location(folder[:-1]), os.path.basename(folder[:-1])
        if name != vendor.name:
            message = f"not shipped: it was built as {quoted(name)}, not {quoted(vendor.name)}"
            help = "give the vendor that name, or delete or exclude the folder"
            work.findings.append(STAGED_UNUSED.at(where, message, help=help))
        elif not any(map(is_op_info, paths)):
            work.findings.append(STAGED_UNUSED.at(where, "not shipped: it has no op-info"))
        else:
            copies[folder] = {path: work.stamps.of(folder + path)[1] for path in paths}
    if not copies:
        return None
    fullest = max(copies, key=lambda folder: len(copies[folder]))
    for folder, files in copies.items():
        if differing := sorted(files.items() - copies[fullest].items()):
            message = f"differs from {quoted(fullest[:-1], 300)} in {quoted(differing[0][0], 200)}"
            see = Location(fullest[:-1])
            work.findings.append(STAGED_AMBIGUOUS.at(Location(folder[:-1]), message, see=see))
    return fullest


def carry_package(earlier: Results, work: CachedWork, folder: str) -> StepResult:
    """Make the package in `folder` the vendor's, in place of what the earlier steps made.

    `folder` starts at the vendor's root and ends in "/". It may have been made after discovery.
    """
    listing = _listing(earlier, work, folder)
    work.findings += listing.findings
    # Its copies of the sources must not be found by the sources' includes.
    added = (path for path in listing.paths() if not is_cpp(path))
    work.use_listing(list(dict.fromkeys([*work.paths, *added])))
    inventory = take_inventory(work, listing, installed=True)
    paths = [path.removeprefix(folder) for path in listing.paths()]
    op_info = _read_op_info(earlier, work, [folder + path for path in paths if is_op_info(path)])
    package = CarriedPackage(folder, listing, inventory.of(Kind.KERNEL), op_info)
    check_libraries(work, folder, op_info, paths)
    if earlier.index.op_info:
        work.findings += _differences(package, earlier.index.op_info)
    work.findings += _other_kernels(package, earlier.discover.inventory.of(Kind.KERNEL))

    files = [Output.copy(path, folder + path) for path in paths]
    files += [Output(p.removeprefix(folder), b"", link=to) for p, to in listing.links.items()]
    members = [replace(member_of(i), path=i.location.path.removeprefix(folder)) for i in op_info]
    before, top = earlier.contents, earlier.folder()
    superseded = {path for path in (*before.files, *before.members) if path.startswith(f"{top}/")}
    shipped, reason = {info.name for info in op_info}, "the staged package was built without it"
    absent = {i.name: i.location for i in earlier.index.op_info if is_packaged(i)}
    return StepResult(
        contents=replace(Contents.of(top, files, members), superseded=frozenset(superseded)),
        package=package,
        summary=plural(len(paths), "staged file"),
        omitted=[
            Omission(op, reason, at.path, at.line) for op, at in absent.items() if op not in shipped
        ],
        notes=[f"the package is the one that was staged in {folder[:-1]}"],
    )


def check_libraries(
    work: CachedWork, folder: str, op_info: Sequence[RenderedOpInfo], paths: list[str]
) -> None:
    """`paths` start at `folder`, which is "" for the vendor's root."""
    for path in filter(is_library, paths):
        work.stamps.of(folder + path)  # So that the next run notices a changed library.
    ops = [PackagedOp(i.name, i.soc, i.op().groups) for i in op_info if is_packaged(i)]
    work.findings += library_findings(f"{work.tree.root}/{folder}".rstrip("/"), folder, ops, paths)


def _listing(earlier: Results, work: CachedWork, folder: str) -> Listing:
    vendor = earlier.vendor
    is_excluded, is_wanted = matcher(vendor.config.exclude), wanted_by(vendor)
    return list_package(
        vendor.root,
        folder,
        work.stamps.scan,
        lambda path: not is_excluded(path) and (not is_wanted or is_wanted(path)),
    )


def _read_op_info(earlier: Results, work: CachedWork, paths: list[str]) -> list[RenderedOpInfo]:
    options = Options(earlier.vendor.profile, tuple(earlier.vendor.config.kernel_libraries))
    files = {path: OpInfoFile(path, soc_read_for(path), options) for path in paths}
    converted = work.map(convert_file, files).values()
    op_info, clashes = merge((info for infos in converted for info in infos), options)
    work.findings += clashes
    return op_info


def _differences(package: CarriedPackage, sources: Sequence[RenderedOpInfo]) -> Iterator[Finding]:
    declared = {(info.name, info.soc): info for info in sources if is_packaged(info)}
    for staged in package.op_info:
        op, soc = staged.name, staged.soc
        if not (source := declared.pop((op, soc), None)):
            message = f"{quoted(op)} is staged, but the sources do not declare it for this SoC"
            yield STAGED_STALE.at(staged.location, message, op=op, soc=soc)
        elif fields := _differing_fields(staged, source):
            message = f"{quoted(op)} was staged from other sources: {some(fields, _NAMES_SHOWN)}"
            where, see = (info.op().locate(fields[0].split(".")[0]) for info in (staged, source))
            yield STAGED_STALE.at(where, message, op=op, soc=soc, see=see)
    if declared:
        absent = [f"{op} on {soc_label(soc, is_cpu=not soc)}" for op, soc in declared]
        message = f"built without {some(absent, _NAMES_SHOWN)}, which the sources declare"
        yield STAGED_STALE.at(Location(package.folder[:-1]), message, subject="ops")


def _differing_fields(staged: RenderedOpInfo, source: RenderedOpInfo) -> list[str]:
    """Toolkits differ in the settings that they write, so one that only one side has is ignored."""
    old, new = staged.op().groups, source.op().groups
    fields = [group for group in old.keys() ^ new.keys() if _SIGNATURE_GROUP.fullmatch(group)]
    fields += [
        f"{group}.{field}"
        for group in old.keys() & new.keys()
        for field in old[group].keys() & new[group].keys()
        if old[group][field].strip() != new[group][field].strip()
    ]
    return sorted(fields)


def _other_kernels(package: CarriedPackage, kernels: list[str]) -> Iterator[Finding]:
    staged = set(map(os.path.basename, package.kernels))
    if others := [path for path in kernels if os.path.basename(path) not in staged]:
        message = f"built without {plural(len(others), 'kernel file')} of the project"
        where = Location(package.folder[:-1])
        yield STAGED_STALE.at(where, message, subject="kernels", see=Location(others[0]))
