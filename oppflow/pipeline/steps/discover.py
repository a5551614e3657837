"""List the vendor's files, tell what each is, and carry over what is already built."""

import os
from collections.abc import Callable

from oppflow.core.findings import Location, Severity
from oppflow.core.outputs import Output
from oppflow.core.rules import Rule
from oppflow.pipeline.plan import Vendor
from oppflow.pipeline.steps.state import Known, tally
from oppflow.vendors.inventory import take_inventory
from oppflow.vendors.kinds import Kind
from oppflow.vendors.naming import is_installed
from oppflow.vendors.walk import OUTPUT_MARKER, matcher, walk
from oppflow.work.cached_work import CachedWork

NO_INPUTS = Rule(
    "no-inputs",
    Severity.ERROR,
    finds="A vendor whose root is missing, or holds nothing that oppflow builds or checks.",
    why="An empty package would pass for a success.",
    fix="check the root, and the vendor's include and exclude patterns",
    fatal=True,
)


def run(known: Known, work: CachedWork) -> str:
    vendor = known.vendor
    if not os.path.isdir(vendor.root):
        raise NO_INPUTS.error(Location("."), "the vendor's root is not a folder")
    known.installed = installed = is_installed(vendor.root)
    known.listing = listing = walk(
        vendor.root, known.stamps.scan, vendor.config.exclude, installed=installed
    )
    for path in vendor.only:
        # A file that was asked for by name is read even if it is a link.
        folder, name = path[: path.rfind("/") + 1], path.rpartition("/")[2]
        if name and name not in listing.folders.setdefault(folder, []):
            listing.folders[folder].append(name)
    work.use_listing(listing.paths())
    is_wanted = wanted_by(vendor)
    work.findings += vendor.findings
    work.findings += [
        finding
        for finding in listing.findings
        if finding.path not in vendor.only and (not is_wanted or is_wanted(finding.path))
    ]
    known.inventory = inventory = take_inventory(
        work, listing, installed=installed, wanted=is_wanted, named=vendor.only
    )
    if folders := [f or "./" for f in listing.folders if known.stamps.changed(f)]:
        work.rebuilt["files appeared or went" if known.stamps.earlier else work.FIRST_RUN] += (
            folders
        )

    carried = [Output.copy(path, path) for path in inventory.carried]
    known.contents.add(known.folder(), carried)
    links = [
        (path, to) for path, to in listing.links.items() if installed or path in inventory.carried
    ]
    known.contents.add(known.folder(), [Output(path, b"", link=to) for path, to in links])
    if installed:
        for area in ("tiling", "registry"):
            known.contents.add(known.folder(area), _built_beside(known, area))
    return tally(
        (len(inventory.of(Kind.OP_INFO)), "op-info file"),
        (len(inventory.of(Kind.DEFINITION)), "definition"),
        (len(inventory.of(Kind.BINARY_CONFIG)), "binary config"),
        (len(inventory.of(Kind.KERNEL)), "kernel file"),
        (len(inventory.cpp), "C++ file"),
        (len(inventory.of(Kind.LAUNCH)), "launch file"),
        (len(carried), "built file"),
    )


def wanted_by(vendor: Vendor) -> Callable[[str], bool] | None:
    """Which paths are the vendor's inputs; None for all."""
    include, only = vendor.config.include, vendor.only
    if not include and not only:
        return None
    included = matcher(include)
    folders = tuple(path.removeprefix("./") for path in only if path.endswith("/"))
    return lambda path: (
        (not only or path in only or path.startswith(folders)) and (not include or included(path))
    )


def _built_beside(known: Known, area: str) -> list[Output]:
    """A vendor that oppflow built has its headers and registry two folders up."""
    root, stamps = known.vendor.root, known.stamps
    top = f"../../{area}/{os.path.basename(root)}/"
    if not os.path.isdir(f"{root}/../../{OUTPUT_MARKER}") or not stamps.of(top)[1]:
        return []
    beside = os.path.realpath(f"{root}/{top}")
    listing = walk(beside, lambda folder: stamps.scan(top + folder), (), installed=True)
    return [Output.copy(path, top + path) for path in listing.paths()]
