"""What a source project's own build has made of its package."""

from oppflow.vendors.walk import Listing

_PACKAGE_FOLDERS = ("op_api/", "op_proto/", "framework/")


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
