"""Publishing one vendor's files: all of them or none, and touching only what differs.

A folder with any difference is staged whole, its unchanged files as hard links, and then takes the
place of the published one.
"""

import os
import shutil
import time
from glob import glob

from msgspec import Struct

from oppflow.core.findings import Location, Severity
from oppflow.core.outputs import Output
from oppflow.core.rules import UNREADABLE, Rule
from oppflow.pipeline.cache import Cache
from oppflow.pipeline.ledger import Ledger, Tag, ledger_path, read_ledger, write_ledger
from oppflow.pipeline.pool import Pool
from oppflow.pipeline.staging import (
    FILE_MODE,
    FOLDER_MODE,
    PROGRAM_MODE,
    Wanted,
    Writes,
    keep_file,
    write_files,
)
from oppflow.pipeline.stamps import Stamps, make_stamp
from oppflow.pipeline.swap import restore, swap_in, uninterrupted
from oppflow.vendors.walk import OUTPUT_MARKER

AREAS = ("tiling", "registry", "vendors")
"""The folders of the output folder in which each vendor has one of its own."""

OUTPUT_NOT_OURS = Rule(
    "output-not-ours",
    Severity.ERROR,
    finds="A vendor's place in the output folder that is taken by files oppflow did not write.",
    why="Publishing would replace them.",
    fix="move them away, or choose another --out or vendor name",
    fatal=True,
)

_SECONDS_PER_WRITE = 50e-6


class Published(Struct):
    written: int = 0
    displaced: int = 0


class _Live(Struct):
    """What is in one published folder now."""

    files: dict[str, tuple[bytes, int]] = {}
    """Digest and mode; for a link, its target and 0."""
    folders: dict[str, int] = {}


class Publisher:
    """`live` holds the stamps of the output folder, and is kept up to date."""

    def __init__(self, vendor: str, live: Stamps, pool: Pool, cache: Cache) -> None:
        self.ledger = read_ledger(live.root, vendor)
        self._vendor = vendor
        self._live = live
        self._out = live.root
        self._pool = pool
        self._cache = cache
        self._stage = f"{live.root}/{OUTPUT_MARKER}/staging"
        self._archive = f"packages/{vendor}.tar.gz"

    def publish(
        self, files: dict[str, Output], ledger: Ledger, inputs: Stamps, archive: bool, strays: str
    ) -> Published:
        """Files that someone added to the vendor's folders are moved to the folder `strays`."""
        result = Published()
        changed: dict[str, dict[str, Wanted]] = {}
        foreign: list[str] = []
        try:
            for area in AREAS:
                top = f"{area}/{self._vendor}"
                wanted = {p: _wanted(f, inputs) for p, f in files.items() if p.startswith(area)}
                live = self._survey(top)
                stale = {p for p, w in wanted.items() if live.files.get(p) != (w.digest, w.mode)}
                surplus = live.files.keys() - wanted.keys()
                folders = _folders_of(wanted)
                if stale or surplus or live.folders != dict.fromkeys(folders, FOLDER_MODE):
                    foreign += self._foreign(top, (stale & live.files.keys()) | surplus)
                    self._stage_folder(folders, wanted, stale, inputs.root)
                    changed[top] = wanted
                    result.written += len(stale) + len(surplus)
                if area == "vendors" and self._stage_archive(archive, wanted, top in changed):
                    changed[self._archive] = {}
                    result.written += 1
                if area == "vendors" and archive and wanted:
                    ledger.files[self._archive] = Tag(None, None)
            self._commit(changed, ledger, foreign, strays)
        finally:
            recover(self._out)
        for top, wanted in changed.items():
            self._restamp(top, wanted)
        self._live.seen.pop(ledger_path(self._vendor), None)
        self._live.of(ledger_path(self._vendor))
        result.displaced = len(foreign)
        return result

    def _survey(self, top: str) -> _Live:
        live = _Live()
        pending = [top + "/"]
        if os.path.islink(f"{self._out}/{top}") or os.path.isfile(f"{self._out}/{top}"):
            raise OUTPUT_NOT_OURS.error(Location(f"{self._out}/{top}"), "not a real folder")
        if not self._live.of(pending[0])[1]:
            return live
        for folder in pending:
            for entry in self._live.scan(folder):
                path = folder + entry.name
                if entry.is_symlink():
                    live.files[path] = os.fsencode(os.readlink(entry)), 0
                elif entry.is_dir():
                    pending.append(path + "/")
                else:
                    live.files[path] = self._live.of(path)[1:]
            live.folders[folder[:-1]] = self._live.of(folder)[2]
        return live

    def _foreign(self, top: str, doomed: set[str]) -> list[str]:
        """Those of the files about to go that oppflow did not write."""
        foreign = sorted(doomed - self.ledger.files.keys())
        if foreign and not any(path.startswith(top + "/") for path in self.ledger.files):
            message = (
                f"holds files that oppflow did not write, such as {foreign[0][len(top) + 1 :]!r}"
            )
            raise OUTPUT_NOT_OURS.error(Location(f"{self._out}/{top}"), message)
        return foreign

    def _stage_folder(
        self, folders: list[str], wanted: dict[str, Wanted], stale: set[str], root: str
    ) -> None:
        if folders:
            os.makedirs(os.path.dirname(f"{self._stage}/{folders[0]}"), exist_ok=True)
        for folder in folders:
            os.mkdir(f"{self._stage}/{folder}")
            os.chmod(f"{self._stage}/{folder}", FOLDER_MODE)
        writes = []
        for path, file in wanted.items():
            if path in stale:
                writes.append((path, file))
            else:
                keep_file(f"{self._out}/{path}", f"{self._stage}/{path}")
        # Bytes held here are quicker to write than to send.
        write_files(Writes(root, self._stage, [w for w in writes if not w[1].output.source]))
        copies = [write for write in writes if write[1].output.source]
        if self._pool.is_parallel and len(copies) * _SECONDS_PER_WRITE > self._pool.start_seconds:
            size = -(-len(copies) // (self._pool.size * 2))
            parts = [copies[start : start + size] for start in range(0, len(copies), size)]
            list(self._pool.run(write_files, [Writes(root, self._stage, p) for p in parts]))
        else:
            write_files(Writes(root, self._stage, copies))

    def _stage_archive(self, asked: bool, package: dict[str, Wanted], is_staged: bool) -> bool:
        """Whether the archive has to be replaced or removed."""
        current = self._live.of(self._archive)[1]
        is_ours = self._archive in self.ledger.files
        if not (asked and package):
            return is_ours and bool(current)
        key = sorted((path, file.digest, file.mode) for path, file in package.items())
        if current and current == self._cache.load("archive", bytes, key):
            return False
        from oppflow.pipeline.archive import write_archive

        os.makedirs(f"{self._stage}/packages")
        folder = f"{self._stage if is_staged else self._out}/vendors/{self._vendor}"
        write_archive(folder, f"{self._stage}/{self._archive}")
        made = Stamps(self._stage).of(self._archive)[1]
        self._cache.store("archive", made, key)
        if made != current and not is_ours and os.path.lexists(f"{self._out}/{self._archive}"):
            where = Location(f"{self._out}/{self._archive}")
            raise OUTPUT_NOT_OURS.error(where, "oppflow did not write this file")
        return made != current

    def _commit(
        self, changed: dict[str, dict[str, Wanted]], ledger: Ledger, foreign: list[str], strays: str
    ) -> None:
        with uninterrupted():
            for path in foreign:
                os.makedirs(os.path.dirname(f"{strays}/{path}"), exist_ok=True)
                os.rename(f"{self._out}/{path}", f"{strays}/{path}")
            # Whichever version a kill leaves published, the ledger has to own it.
            both = Ledger(origin=ledger.origin, files=self.ledger.files | ledger.files)
            if both != self.ledger:
                write_ledger(self._out, self._vendor, both)
            swap_in(changed, self._stage, self._out)
            if ledger != both:
                write_ledger(self._out, self._vendor, ledger)

    def _restamp(self, top: str, wanted: dict[str, Wanted]) -> None:
        seen = self._live.seen
        for path in [path for path in seen if path.startswith(top)]:
            del seen[path]
        self._live.of(top if top == self._archive else top + "/")
        for folder in _folders_of(wanted):
            self._live.scan(folder + "/")
        for path, file in wanted.items():
            if file.mode:
                now = time.time_ns()
                seen[path] = make_stamp(os.stat(f"{self._out}/{path}"), file.digest, now)


def recover(out: str) -> None:
    """Clear the stage, also after a run that was killed."""
    stage = f"{out}/{OUTPUT_MARKER}/staging"
    if os.path.isdir(stage):
        restore(glob("*/*", root_dir=f"{stage}/aside"), stage, out)
        shutil.rmtree(stage)


def _wanted(output: Output, inputs: Stamps) -> Wanted:
    if output.link is not None:
        return Wanted(output, os.fsencode(output.link), 0)
    if output.digest or output.source is None:
        return Wanted(output, output.digest, FILE_MODE)
    _, content, mode = inputs.of(output.source)
    if not content:
        raise UNREADABLE.error(Location(output.source), "cannot be read")
    return Wanted(output, content, PROGRAM_MODE if mode & 0o111 else FILE_MODE)


def _folders_of(files: dict[str, Wanted]) -> list[str]:
    """Parents first, from the vendor's own folder down."""
    folders: set[str] = set()
    for folder in {path.rpartition("/")[0] for path in files}:
        while "/" in folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return sorted(folders)
