"""Finding the vendors under a folder."""

import os

from oppflow.vendors.lookup import Lookup, is_vendor, listed_in, vendors_in


def vendors_at(root: str) -> Lookup:
    """The vendors of an OPP root, an installer or a `vendors` folder; else the root itself."""
    if is_vendor(root):
        return Lookup([root])
    for folder in (f"{root}/vendors", f"{root}/packages/vendors", root):
        if os.path.basename(folder) == "vendors":
            listed = listed_in(folder) if os.path.isfile(f"{folder}/config.ini") else Lookup()
            if folders := listed.folders or vendors_in(folder):
                return Lookup(folders, listed.findings)
    return Lookup([root])
