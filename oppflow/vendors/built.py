"""What a source project's own build has made of its package."""

import os
import re
from collections.abc import Callable

from msgspec.structs import replace

from oppflow.vendors.walk import Entries, Listing, walk

BUILD_FOLDER_PATTERNS = ("build/", "build[_-]out/", "cmake-build-*/")

_PACKAGE_FOLDERS = ("op_api/", "op_proto/", "framework/")
_STAGED = re.compile(r"/packages/vendors/[^/]+/$")
_CPACK = "_CPack_Packages/"
_CPACK_DEPTH = 6
"""As in `Linux/External/<installer>/packages/vendors/<name>/`."""


def already_built(listing: Listing) -> list[str]:
    """What a source project holds of a package. Without a library, `op_proto/` is only source."""
    tops = ["op_impl/"]
    for top in _PACKAGE_FOLDERS:
        inside = (names for folder, names in listing.folders.items() if folder.startswith(top))
        if top in listing.folders and any(n.endswith(".so") for names in inside for n in names):
            tops.append(top)
    version = ["version.info"] if "version.info" in listing.folders.get("", ()) else []
    folders = [folder for folder in listing.folders if folder.startswith(tuple(tops))]
    return version + [folder + name for folder in folders for name in listing.folders[folder]]


def staged_folders(
    listing: Listing, tops: tuple[str, ...], scan: Callable[[str], Entries]
) -> list[str]:
    """The `packages/vendors/<name>/` folders below the build folders `tops`, each ending in "/"."""
    folders = [folder for folder in listing.folders if folder.startswith(tops)]
    # The listing leaves out CPack's folder, which is full of copies of the sources.
    level = [path for top in tops for path in _subfolders(top, scan) if path == top + _CPACK]
    for _ in range(_CPACK_DEPTH):
        level = [sub for f in level if not _STAGED.search(f) for sub in _subfolders(f, scan)]
        folders += level
    return sorted(filter(_STAGED.search, folders))


def list_package(
    root: str, folder: str, scan: Callable[[str], Entries], wanted: Callable[[str], bool]
) -> Listing:
    """List `folder` as an installed vendor, but with paths that start at `root`."""
    top = os.path.realpath(f"{root}/{folder}")
    inner = walk(top, lambda path: scan(folder + path), (), installed=True)
    findings = (replace(f, path=os.path.normpath(folder + f.path)) for f in inner.findings)
    return Listing(
        {
            folder + path: [name for name in names if wanted(folder + path + name)]
            for path, names in inner.folders.items()
        },
        {folder + path: target for path, target in inner.links.items() if wanted(folder + path)},
        [finding for finding in findings if wanted(finding.path)],
    )


def _subfolders(folder: str, scan: Callable[[str], Entries]) -> list[str]:
    return [f"{folder}{e.name}/" for e in scan(folder) if e.is_dir(follow_symlinks=False)]
