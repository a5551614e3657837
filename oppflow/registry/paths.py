"""The checks that torch_npu's build makes on a path before it trusts the file."""

import os
import stat

from oppflow.core.findings import Finding, Location, Severity
from oppflow.core.rules import Rule
from oppflow.registry.settings import RegistrySettings

SYMLINK = Rule(
    "registry-symlink",
    Severity.ERROR,
    finds="A torch registry file that is a symbolic link.",
    why="Code is generated from the file, and a link can be turned to another one unnoticed.",
    fix="name the file that the link points to",
    fatal=True,
)
OTHER_OWNER = Rule(
    "registry-other-owner",
    Severity.WARNING,
    finds="A torch registry file that belongs to another user.",
    why="Code is generated from the file, and its owner can change it.",
    fix="build from a copy of your own, unless you trust the owner",
)


def check_paths(settings: RegistrySettings, root: str = "") -> list[Finding]:
    findings = []
    for path in (settings.native, settings.plugin):
        try:
            status = os.lstat(os.path.join(root, path))
        except OSError:
            continue  # Reading the file reports this.
        if stat.S_ISLNK(status.st_mode):
            findings.append(SYMLINK.at(Location(path), "the file is a symbolic link"))
        elif status.st_uid != os.geteuid():
            findings.append(OTHER_OWNER.at(Location(path), "the file belongs to another user"))
    return findings
