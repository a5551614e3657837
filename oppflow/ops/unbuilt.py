"""The source folders that a project's own build leaves out.

CMake is not evaluated, so a folder counts as built unless its project's files show otherwise.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from oppflow.core.findings import Finding, InputError
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.ops.cmake_syntax import commands
from oppflow.ops.layout import CMAKE_FILE, folder_name, folder_of, parent_of
from oppflow.ops.sources import OpSources

_BACKUP = re.compile(r"(?:^|/)(?:op_(?:host|kernel)[._-])?(?:backups?|bak)[\d_-]*+/", re.I)
_OLD = re.compile(r"(?:^|/)old/", re.I)
_COMMENTED_OUT = re.compile(r'#[ \t]*+add_subdirectory[ \t]*+\([\s"]*+(?:[^\s()/]++/)?([\w.-]++)')


class Subfolders(Struct, frozen=True):
    """What one CMake file says about the folders that are built."""

    adds_some: bool = False
    """It calls `add_subdirectory`."""
    adds_any: bool = False
    """It computes what it adds, or cannot be read."""
    searches: bool = False
    """It takes files from folders that it need not name."""
    names: set[str] = set()
    """The words of all its arguments."""
    commented_out: set[str] = set()


def unbuilt_folders(work: Work, sources: OpSources) -> dict[str, str]:
    """Each such folder, with the reason."""
    listed = set(sources.paths)
    folders = {parent_of(path) for path in sources.cpp if "ba" in path.lower()}
    backups = {path[: found.end()] for path in folders if (found := _BACKUP.search(path))}
    # A folder named "old" is often still built, so it counts only if it holds definitions.
    backups |= {path[: found.end()] for path in sources.definitions if (found := _OLD.search(path))}
    defining = {folder for path in sources.definitions for folder in _down_to(folder_of(path))}
    suspects = sorted(backups | defining)
    above = {f"{parent_of(f)}{CMAKE_FILE}" for suspect in suspects for f in _down_to(suspect)}
    lists = _read(work, above & listed)
    modules = _read(work, (path for path in listed if suspects and path.endswith(".cmake")))

    unbuilt: dict[str, str] = {}
    for folder in suspects:
        files = [f"{parent_of(outer)}{CMAKE_FILE}" for outer in _down_to(folder)]
        readers = [*(lists[path] for path in files if path in lists), *modules.values()]
        name, parent = folder_name(folder), lists.get(files[-1], Subfolders())
        if folder.startswith(tuple(unbuilt)) or any(name in each.names for each in readers):
            continue
        is_explicit = not parent.adds_any and not any(
            lists[path].searches for path in files if path in lists
        )
        is_complete = parent.adds_some and not any(each.adds_any for each in modules.values())
        if is_explicit and name in parent.commented_out:
            unbuilt[folder] = f"its add_subdirectory is commented out in {files[-1]}"
        elif is_explicit and is_complete:
            unbuilt[folder] = f"{files[-1]} does not add its folder"
        elif folder in backups and (is_explicit or folder + CMAKE_FILE not in listed):
            unbuilt[folder] = "it lies in a backup folder that no CMake file names"
    # If nothing would remain, the ops are built in some way that was not seen.
    remaining = (p for p in sources.definitions or sources.cpp if not p.startswith(tuple(unbuilt)))
    return unbuilt if any(remaining) else {}


def read_subfolders(tree: Tree, path: str) -> tuple[Subfolders, list[Finding]]:
    """A unit of work."""
    try:
        text = tree.text(path)
        found = list(commands(text, path, {}))
    except InputError:
        return Subfolders(adds_any=True), []
    adding = [command for command in found if "subdir" in command.name]
    globs = [c.arguments for c in found if c.name == "file"]
    return Subfolders(
        adds_some=bool(adding),
        adds_any=any(
            c.name != "add_subdirectory" or "$" in folder_name("".join(c.arguments[:1]))
            for c in adding
        ),
        searches=any("GLOB_RECURSE" in words or "*/" in " ".join(words) for words in globs),
        names={name for c in found for word in c.arguments for name in word.split("/")},
        commented_out=set(_COMMENTED_OUT.findall(text)),
    ), []


def _read(work: Work, paths: Iterable[str]) -> dict[str, Subfolders]:
    return work.map(read_subfolders, {path: path for path in sorted(paths)})


def _down_to(folder: str) -> Iterator[str]:
    """For "a/b/": "a/", then "a/b/"."""
    return (folder[: slash.end()] for slash in re.finditer("/", folder))
