"""A project with edits and renames that exist only in memory, so that it can be checked first."""

import os
from collections.abc import Collection
from functools import cached_property

from oppflow.core.defines import Defines
from oppflow.core.edits import FileChange, Rename
from oppflow.core.files import START_BYTES, read_with_status
from oppflow.core.findings import InputError
from oppflow.core.outputs import digest
from oppflow.core.socs import looks_like_soc
from oppflow.core.tree import Tree
from oppflow.ops.layout import parent_of
from oppflow.vendors.walk import Listing
from oppflow.work.file_state import MISSING, START, UNSETTLED, Stamp, Stamps


def is_within(path: str, top: str) -> bool:
    return path == top or path.startswith(f"{top}/")


class Draft:
    """Paths start at the root. A path "on disk" is the name from before the renames."""

    def __init__(self, root: str, listing: Listing) -> None:
        self.root = root
        self.changes: dict[str, FileChange] = {}
        """By `file_of`."""
        self.renames: list[Rename] = []
        """Each takes the names that those before it have left."""
        self._listing = listing

    @cached_property
    def links(self) -> dict[str, str]:
        """The files that are reached through a link, and their real paths."""
        root, listing = self.root, self._listing
        # Only a link that is named for a SoC is entered.
        folders = (f[:-1] for f in listing.folders if looks_like_soc(os.path.basename(f[:-1])))
        linked = tuple(f"{folder}/" for folder in folders if os.path.islink(f"{root}/{folder}"))
        paths = [*listing.links, *(path for path in listing.paths() if path.startswith(linked))]
        return {path: os.path.relpath(os.path.realpath(f"{root}/{path}"), root) for path in paths}

    def on_disk(self, path: str) -> str:
        for move in reversed(self.renames):
            if is_within(path, move.to):
                path = move.path + path.removeprefix(move.to)
        return path

    def renamed(self, path: str) -> str:
        for move in self.renames:
            if is_within(path, move.path):
                path = move.to + path.removeprefix(move.path)
        return path

    def file_of(self, path: str) -> str:
        """Where on disk the bytes lie."""
        path = self.on_disk(path)
        return self.links.get(path, path)

    def obstacle(self, move: Rename) -> str:
        """Why the rename cannot be made; empty if it can."""
        if self._exists(move.to):
            return f"{move.to} exists already"
        old = self.on_disk(move.path)
        if any(is_within(path, old) for link in self.links.items() for path in link):
            return "a symbolic link could break"
        return ""

    def _exists(self, path: str) -> bool:
        if any(is_within(self.renamed(move.to), path) for move in self.renames):
            return True
        old = self.on_disk(path)
        return self.renamed(old) == path and os.path.lexists(f"{self.root}/{old}")


class DraftTree(Tree):
    def __init__(self, draft: Draft, paths: Collection[str], defines: Defines | None) -> None:
        super().__init__(draft.root, paths, defines)
        self._draft = draft

    def read_with_status(
        self, path: str, *, start_only: bool = False
    ) -> tuple[bytes, os.stat_result]:
        file = self._draft.file_of(path)
        change = self._draft.changes.get(file)
        if change and change.before is None:
            data, status = b"", os.stat(self.root)
        else:
            data, status = read_with_status(f"{self.root}/{file}", path, start_only=start_only)
        if change:
            data = change.after[: START_BYTES if start_only else None]
        return data, status


class DraftStamps(Stamps):
    """Whatever the draft leaves alone is taken to be as `disk` saw it."""

    def __init__(self, draft: Draft, disk: Stamps) -> None:
        super().__init__(draft.root, disk.seen)
        self._draft = draft
        self._disk = disk
        self._new_names = tuple(move.to for move in draft.renames)

    def tree(self, paths: Collection[str], defines: Defines | None = None) -> Tree:
        return DraftTree(self._draft, paths, defines)

    def listed(self, listing: Listing) -> Listing:
        created = [file for file, change in self._draft.changes.items() if change.before is None]
        if not (self._draft.renames or created):
            return listing
        old_names = tuple(move.path for move in self._draft.renames)
        folders = {f: list(names) for f, names in listing.folders.items()}
        for old in [f for f in folders if f.startswith(old_names)]:
            if self._draft.renamed(old) != old:
                del folders[old]
        for old in [path for path in listing.paths() if path.startswith(old_names)]:
            if (new := self._draft.renamed(old)) != old:
                if parent_of(old) in folders:
                    folders[parent_of(old)].remove(os.path.basename(old))
                names = folders.setdefault(parent_of(new), [])
                names[:] = sorted([*names, os.path.basename(new)])
        for new in map(self._draft.renamed, created):
            folders[parent_of(new)] = sorted(
                [*folders.get(parent_of(new), ()), os.path.basename(new)]
            )
        in_order = sorted(folders.items(), key=lambda item: item[0].split("/"))
        return Listing(dict(in_order), listing.links, listing.findings)

    def _look(self, path: str) -> Stamp:
        name, draft = path.removesuffix(START), self._draft
        is_edited = draft.links.get(name, name) in draft.changes
        if not (is_edited or name.startswith(self._new_names)):
            return self._disk.of(path)
        try:
            data, _ = self.tree(()).read_with_status(name, start_only=name != path)
        except InputError:
            return MISSING
        return UNSETTLED, digest(data), 0
