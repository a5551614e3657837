"""List the vendor's files, tell what each is, and carry over what is already built."""

import os
from collections.abc import Sequence

from oppflow.core.findings import Location, Severity
from oppflow.core.outputs import Output
from oppflow.core.rules import Rule
from oppflow.core.wording import counted
from oppflow.ops.index import OpIndex
from oppflow.ops.layout import is_cpp, parent_of
from oppflow.ops.sources import OpSources
from oppflow.pipeline.plan import Vendor
from oppflow.pipeline.steps.state import DiscoverResult, Results, wanted_by
from oppflow.publish.selection import Contents
from oppflow.vendors.inventory import source_files, take_inventory
from oppflow.vendors.kinds import Kind
from oppflow.vendors.leftovers import built_part
from oppflow.vendors.naming import is_installed
from oppflow.vendors.project_socs import ProjectSocs, read_project_socs
from oppflow.vendors.walk import OUTPUT_MARKER, Entries, Listing, walk
from oppflow.work.cached_work import CachedWork
from oppflow.work.draft import DraftStamps
from oppflow.work.file_state import Stamps

NO_INPUTS = Rule(
    "no-inputs",
    Severity.ERROR,
    finds="A vendor whose root is missing, or holds nothing that oppflow builds or checks.",
    why="An empty package would pass for a success.",
    fix="check the root, and the vendor's include and exclude patterns",
    fatal=True,
)


def run(earlier: Results, work: CachedWork) -> DiscoverResult:
    vendor, stamps = earlier.vendor, work.stamps
    if not os.path.isdir(vendor.root):
        raise NO_INPUTS.error(Location("."), "the vendor's root is not a folder")
    installed, is_wanted = is_installed(vendor.root), wanted_by(vendor)
    listing = _list_files(vendor, work, installed=installed)
    inventory = take_inventory(
        work, listing, installed=installed, wanted=is_wanted, named=vendor.only
    )
    paths = [] if installed else source_files(listing)
    # If any C++ is wanted, all of it is read, since one op's structs may lie in another's.
    if is_wanted and not any(is_cpp(path) and is_wanted(path) for path in paths):
        paths = [path for path in paths if not is_cpp(path)]
    sources, unbuilt_ops = OpSources.read(work, paths), []
    if not installed and not vendor.only:
        built = built_part(work, inventory, sources, is_wanted)
        inventory, sources, unbuilt_ops = built.inventory, built.sources, built.unbuilt_ops
    socs = work.map(read_project_socs, {".": ""}).get(".", ProjectSocs())
    if folders := [folder or "./" for folder in listing.folders if stamps.changed(folder)]:
        work.rebuilt["files appeared or went" if stamps.earlier else work.FIRST_RUN] += folders

    carried = [Output.copy(path, path) for path in inventory.carried]
    links = [
        Output(path, b"", link=target)
        for path, target in listing.links.items()
        if installed or path in inventory.carried
    ]
    contents = [Contents.of(earlier.folder(), carried + links)]
    for area in ("tiling", "registry") if installed else ():
        contents.append(Contents.of(earlier.folder(area), _built_beside(stamps, area)))
    return DiscoverResult(
        installed,
        listing,
        inventory,
        socs=socs,
        unbuilt_ops=unbuilt_ops,
        index=OpIndex(sources),
        contents=Contents.joined(contents),
        summary=counted(
            (len(inventory.of(Kind.OP_INFO)), "op-info file"),
            (len(list(filter(is_wanted, sources.definition_files))), "definition"),
            (len(inventory.of(Kind.BINARY_CONFIG)), "binary config"),
            (len(inventory.of(Kind.KERNEL)), "kernel file"),
            (len(sources.cpp), "C++ file"),
            (len(inventory.of(Kind.LAUNCH)), "launch file"),
            (len(carried), "built file"),
        ),
    )


def _list_files(vendor: Vendor, work: CachedWork, *, installed: bool) -> Listing:
    listing = _walked(work, vendor.config.exclude, installed=installed)
    if isinstance(work.stamps, DraftStamps):
        listing = work.stamps.listed(listing)
    for path in vendor.only:
        # A file that was asked for by name is read even if it is a link.
        names = listing.folders.setdefault(parent_of(path), [])
        if os.path.basename(path) not in names:
            names.append(os.path.basename(path))
    work.use_listing(listing.paths())
    is_wanted = wanted_by(vendor)
    work.findings += vendor.findings
    work.findings += [
        finding
        for finding in listing.findings
        if finding.path not in vendor.only and (not is_wanted or is_wanted(finding.path))
    ]
    return listing


def _walked(work: CachedWork, exclude: Sequence[str], *, installed: bool) -> Listing:
    """The last run's listing is reused if no folder has changed."""
    stamps, key = work.stamps, (exclude, installed)
    kept = work.cache.load("listing", tuple[dict[str, bytes], Listing], key)
    if kept and all(stamps.of(folder)[1] == content for folder, content in kept[0].items()):
        return kept[1]
    contents, has_links = {}, False

    def scan(folder: str) -> Entries:
        nonlocal has_links
        entries = stamps.scan(folder)
        contents[folder] = stamps.of(folder)[1]
        has_links = has_links or any(map(os.DirEntry.is_symlink, entries))
        return entries

    listing = walk(stamps.root, scan, exclude, installed=installed)
    # What a link leads to can change, and a fault can go away, while every folder stays the same.
    if not has_links and not listing.findings:
        work.cache.store("listing", (contents, listing), key)
    return listing


def _built_beside(stamps: Stamps, area: str) -> list[Output]:
    """A vendor that oppflow built has its headers and registry two folders up."""
    root = stamps.root
    top = f"../../{area}/{os.path.basename(root)}/"
    if not os.path.isdir(f"{root}/../../{OUTPUT_MARKER}") or not stamps.of(top)[1]:
        return []
    beside = os.path.realpath(f"{root}/{top}")
    listing = walk(beside, lambda folder: stamps.scan(top + folder), (), installed=True)
    return [Output.copy(path, top + path) for path in listing.paths()]
