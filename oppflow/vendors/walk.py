"""Listing a vendor's files."""

import os
from collections.abc import Callable, Sequence

from msgspec import Struct

from oppflow.core.files import TRANSIENT_ERRORS
from oppflow.core.findings import Finding, Location, Severity, printable
from oppflow.core.rules import LIMIT_EXCEEDED, UNREADABLE, Rule

MAX_FOLDER_DEPTH = 100

OUTPUT_MARKER = ".oppflow"
"""The folder that marks an output folder, which is no part of the project around it."""

CPP_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".inc", ".inl", ".cpp", ".cc", ".cxx", ".asc")
_INPUT_SUFFIXES = (".ini", ".json", *CPP_SUFFIXES)

# experimental/ reuses the main tree's op names: it is a project of its own.
_SKIPPED = frozenset(
    {"tests", "test", "testcases", "experimental", "third_party"}
    | {"node_modules", "__pycache__", "_CPack_Packages", "CMakeFiles"}
)
_SKIPPED_OUTSIDE_OPS = frozenset({"template", "templates"})
# A sub-folder with one of these is an earlier output, or a Python environment.
_FOREIGN_MARKERS = frozenset({OUTPUT_MARKER, "pyvenv.cfg"})

LINK_LEAVES_ROOT = Rule(
    "link-leaves-root",
    Severity.ERROR,
    finds="A symbolic link to something outside the vendor's root. It is a warning when the link "
    "is neither named like an input nor part of a built package.",
    why="Following it could put any file of the machine into a package, so it is left out.",
    fix="copy the target into the vendor's root, or exclude the link",
)
SPECIAL_FILE = Rule(
    "special-file",
    Severity.WARNING,
    finds="A pipe, socket or device, a link that leads nowhere, or a name that is not UTF-8. "
    "If it is named like an input, or is part of a built package, it is `unreadable` instead.",
    why="It is skipped, which may not be what its author meant.",
    fix="remove, rename or exclude it",
)

Entries = list[os.DirEntry[str]]


class Listing(Struct):
    folders: dict[str, list[str]] = {}
    """The names of the files in each folder. A folder is "" for the root, else ends in "/"."""
    links: dict[str, str] = {}
    """Links that stay inside the root, with relative targets. Those to files are also files."""
    findings: list[Finding] = []

    def paths(self) -> list[str]:
        return [folder + name for folder, names in self.folders.items() for name in names]


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Patterns as in `.gitignore`."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def is_skipped(parent: str, name: str) -> bool:
    """Whether a source project's folder of this name holds no inputs."""
    in_op = "op_host/" in parent or "op_kernel/" in parent
    return name[0] == "." or name in _SKIPPED or (name in _SKIPPED_OUTSIDE_OPS and not in_op)


def walk(
    root: str, scan: Callable[[str], Entries], exclude: Sequence[str], *, installed: bool
) -> Listing:
    """List `root` in sorted order. `scan` gives the sorted entries of a relative folder.

    Links to folders are never entered: inside the root their files are met under their real
    names, so no loop can arise.
    """
    listing = Listing()
    excluded = matcher(exclude)

    def skip(path: str, cause: str) -> None:
        matters = installed or path.lower().endswith(_INPUT_SUFFIXES)
        rule = UNREADABLE if matters else SPECIAL_FILE
        listing.findings.append(rule.at(Location(printable(path)), cause))

    def follow(path: str) -> bool:
        """Record a link, and say whether it can be read as a file."""
        target = os.path.realpath(f"{root}/{path}")
        if os.path.commonpath([root, target]) != root:
            matters = installed or path.lower().endswith(_INPUT_SUFFIXES)
            level = None if matters else Severity.WARNING
            message = "links to a place outside the vendor's root, and was not followed"
            listing.findings.append(LINK_LEAVES_ROOT.at(Location(path), message, severity=level))
        elif os.path.isfile(target) or os.path.isdir(target):
            listing.links[path] = os.path.relpath(target, os.path.dirname(f"{root}/{path}"))
            return os.path.isfile(target)
        else:
            skip(path, "a link that leads to no file or folder")
        return False

    def visit(folder: str, depth: int) -> None:
        try:
            entries = scan(folder)
        except OSError as error:
            if error.errno in TRANSIENT_ERRORS:
                raise
            message = f"cannot be listed: {error.strerror}"
            listing.findings.append(UNREADABLE.at(Location(folder[:-1] or "."), message))
            return
        if folder and not _FOREIGN_MARKERS.isdisjoint([entry.name for entry in entries]):
            return
        names = listing.folders[folder] = []
        for entry in entries:
            name = entry.name
            path = folder + name
            is_folder = entry.is_dir(follow_symlinks=False)
            if exclude and excluded(path + "/" * is_folder):
                continue
            if name == ".git" or (not installed and name[0] == "."):
                continue
            if not name.isprintable():
                skip(path, "the name is not printable UTF-8")
            elif entry.is_file(follow_symlinks=False):
                names.append(name)
            elif not installed and is_skipped(folder, name):
                continue
            elif is_folder and depth == MAX_FOLDER_DEPTH:
                message = f"folders nest deeper than the limit of {MAX_FOLDER_DEPTH}"
                listing.findings.append(LIMIT_EXCEEDED.at(Location(path), message))
            elif is_folder:
                visit(path + "/", depth + 1)
            elif not entry.is_symlink():
                skip(path, "not a regular file")
            elif follow(path):
                names.append(name)

    visit("", 0)
    return listing
