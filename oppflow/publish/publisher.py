"""Publishing one vendor's output: all of it or none, without deleting other people's files."""

import os

from msgspec import Struct

from oppflow.core.findings import Location, Severity, quoted
from oppflow.core.outputs import PUBLISHED_AREAS
from oppflow.core.rules import Rule
from oppflow.publish.commit import Journal, commit, recover
from oppflow.publish.manifest import Manifest, Tag, manifest_path, read_manifest
from oppflow.publish.origin import follow_move, is_unrelated
from oppflow.publish.staged_folder import STAGE, StagedFolder
from oppflow.publish.swap import uninterrupted
from oppflow.publish.write import Wanted
from oppflow.work.cache import Cache
from oppflow.work.file_state import Stamps
from oppflow.work.pool import Pool

OUTPUT_NOT_OURS = Rule(
    "output-not-ours",
    Severity.ERROR,
    finds="A vendor's place in the output folder that is taken by files oppflow did not write.",
    why="Publishing would replace them.",
    fix="move them away, or choose another --out or vendor name",
    fatal=True,
)
VENDOR_NAME_TAKEN = Rule(
    "vendor-name-taken",
    Severity.ERROR,
    finds="A vendor whose name is taken, in the output folder, by another project with which it "
    "has no op in common.",
    why="Many projects keep the name `customize`, and one would replace the other's package.",
    fix="give both ROOTs in one command, name the vendors, choose another --out, "
    "or delete this folder",
    fatal=True,
)


class Published(Struct, frozen=True):
    written: int = 0
    displaced: list[str] = []
    """Where the files went, if any, that someone else had added to the vendor's folders."""


class Publisher:
    """`live` holds the stamps of the output folder, and is kept up to date."""

    def __init__(self, vendor: str, live: Stamps, pool: Pool, cache: Cache, run_id: str) -> None:
        self.manifest = read_manifest(live.root, vendor)
        self._vendor = vendor
        self._live = live
        self._pool = pool
        self._cache = cache
        self._out, self._stage = live.root, f"{live.root}/{STAGE}"
        self._displaced = f"{live.root}/displaced/{run_id}"
        self._archive = f"packages/{vendor}.tar.gz"

    @property
    def has_archive(self) -> bool:
        return self._archive in self.manifest.files

    def publish(
        self, files: dict[str, Wanted], manifest: Manifest, root: str, archive: bool
    ) -> Published:
        """`root` is where the sources of copied files start."""
        place = f"{self._out}/vendors/{self._vendor}"
        if is_unrelated(self.manifest, manifest, self._out) and os.path.isdir(place):
            message = f"was built from another project, {quoted(self.manifest.origin, 300)}"
            raise VENDOR_NAME_TAKEN.error(Location(place), message)
        # A vendor that was never compiled leaves this folder to whoever else uses it.
        installers = f"packages/{self._vendor}/"
        is_compiled = any(path.startswith(installers) for path in (*files, *self.manifest.files))
        areas = [area for area in PUBLISHED_AREAS if area != "packages" or is_compiled]
        *_, package = folders = [self._folder(area, files) for area in areas]
        changed = [folder for folder in folders if folder.differs]
        foreign = [path for folder in changed for path in self._foreign(folder)]
        swaps = {folder.top: _differing_file(folder, foreign) for folder in changed}
        archive = archive and bool(package.wanted)
        try:
            for folder in changed:
                folder.stage(root)
            archives = [self._archive] if self._stage_archive(archive, package) else []
            if archive:
                stamps = Stamps(self._stage) if archives else self._live
                manifest.files[self._archive] = Tag(
                    None, None, False, *stamps.of(self._archive)[1:]
                )
            swaps |= dict.fromkeys(archives, self._archive if archive else None)
            follow_move(self.manifest, manifest, self._out)
            if swaps or manifest != self.manifest:
                with uninterrupted():
                    self._displace(foreign)
                    commit(self._out, Journal(self._vendor, manifest, swaps))
            for folder in changed:
                folder.after_swap()
        finally:
            recover(self._out)
        for path in (manifest_path(self._vendor), *archives):
            self._live.renew(path)
        written = sum(len(folder.stale | folder.surplus) for folder in changed) + len(archives)
        return Published(written, [self._displaced] if foreign else [])

    def _folder(self, area: str, files: dict[str, Wanted]) -> StagedFolder:
        top = f"{area}/{self._vendor}"
        if os.path.islink(place := f"{self._out}/{top}") or os.path.isfile(place):
            raise OUTPUT_NOT_OURS.error(Location(place), "not a real folder")
        wanted = {path: file for path, file in files.items() if path.startswith(area)}
        return StagedFolder(top, wanted, self._live, self._pool)

    def _foreign(self, folder: StagedFolder) -> list[str]:
        """The files that oppflow did not write, among those to be replaced or removed."""
        foreign = sorted(folder.outgoing - self.manifest.files.keys())
        if foreign and not any(path.startswith(f"{folder.top}/") for path in self.manifest.files):
            example = quoted(foreign[0].removeprefix(f"{folder.top}/"))
            message = f"holds files that oppflow did not write, such as {example}"
            raise OUTPUT_NOT_OURS.error(Location(f"{self._out}/{folder.top}"), message)
        return foreign

    def _stage_archive(self, asked: bool, package: StagedFolder) -> bool:
        """Whether the archive has to be replaced or removed."""
        current = self._live.of(self._archive)[1]
        if not asked:
            return self.has_archive and bool(current)
        key = sorted((path, file.digest, file.mode) for path, file in package.wanted.items())
        if current and current == self._cache.load("archive", bytes, key):
            return False
        from oppflow.publish.archive import write_archive

        os.makedirs(f"{self._stage}/packages", exist_ok=True)
        folder = f"{self._stage if package.differs else self._out}/{package.top}"
        write_archive(folder, f"{self._stage}/{self._archive}")
        made = Stamps(self._stage).of(self._archive)[1]
        self._cache.store("archive", made, key)
        place = f"{self._out}/{self._archive}"
        if made != current and not self.has_archive and os.path.lexists(place):
            raise OUTPUT_NOT_OURS.error(Location(place), "oppflow did not write this file")
        return made != current

    def _displace(self, foreign: list[str]) -> None:
        for path in foreign:
            os.makedirs(os.path.dirname(f"{self._displaced}/{path}"), exist_ok=True)
            os.rename(f"{self._out}/{path}", f"{self._displaced}/{path}")


def _differing_file(folder: StagedFolder, foreign: list[str]) -> str | None:
    """For the journal. If both versions have the same files, it does not matter which is which."""
    if not folder.wanted:
        return None
    return min(folder.stale or folder.surplus.difference(foreign) or folder.wanted)
