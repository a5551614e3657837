"""Publishing one vendor's output: all of it or none, and nothing of anyone else's."""

import os
import shutil
from glob import glob

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Location, Severity, quoted
from oppflow.core.outputs import Output
from oppflow.core.rules import Rule
from oppflow.publish.manifest import Manifest, Tag, manifest_path, read_manifest, write_manifest
from oppflow.publish.origin import follow_move, is_unrelated
from oppflow.publish.staged_folder import STAGE, StagedFolder
from oppflow.publish.swap import restore, swap_in, uninterrupted
from oppflow.publish.write import Wanted
from oppflow.work.cache import Cache
from oppflow.work.file_state import Stamps
from oppflow.work.pool import Pool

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
        self, files: dict[str, Output], manifest: Manifest, inputs: Stamps, archive: bool
    ) -> Published:
        place = f"{self._out}/vendors/{self._vendor}"
        if is_unrelated(self.manifest, manifest, self._out) and os.path.isdir(place):
            message = f"was built from another project, {quoted(self.manifest.origin, 300)}"
            raise VENDOR_NAME_TAKEN.error(Location(place), message)
        *_, package = folders = [self._folder(area, files, inputs) for area in AREAS]
        changed = [folder for folder in folders if folder.differs]
        foreign = [path for folder in changed for path in self._foreign(folder)]
        if archive := archive and bool(package.wanted):
            manifest.files[self._archive] = Tag(None, None)
        try:
            for folder in changed:
                folder.stage(inputs.root)
            archives = [self._archive] if self._stage_archive(archive, package) else []
            follow_move(self.manifest, manifest, self._out)
            self._commit([folder.top for folder in changed] + archives, manifest, foreign)
            for folder in changed:
                folder.settle()
        finally:
            recover(self._out)
        for path in (manifest_path(self._vendor), *archives):
            self._live.renew(path)
        written = sum(len(folder.stale | folder.surplus) for folder in changed) + len(archives)
        return Published(written, [self._displaced] if foreign else [])

    def _folder(self, area: str, files: dict[str, Output], inputs: Stamps) -> StagedFolder:
        top = f"{area}/{self._vendor}"
        if os.path.islink(place := f"{self._out}/{top}") or os.path.isfile(place):
            raise OUTPUT_NOT_OURS.error(Location(place), "not a real folder")
        wanted = {p: Wanted.of(file, inputs) for p, file in files.items() if p.startswith(area)}
        return StagedFolder(top, wanted, self._live, self._pool)

    def _foreign(self, folder: StagedFolder) -> list[str]:
        """Those of the files about to go that oppflow did not write."""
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

        os.makedirs(f"{self._stage}/packages")
        folder = f"{self._stage if package.differs else self._out}/{package.top}"
        write_archive(folder, f"{self._stage}/{self._archive}")
        made = Stamps(self._stage).of(self._archive)[1]
        self._cache.store("archive", made, key)
        place = f"{self._out}/{self._archive}"
        if made != current and not self.has_archive and os.path.lexists(place):
            raise OUTPUT_NOT_OURS.error(Location(place), "oppflow did not write this file")
        return made != current

    def _commit(self, staged: list[str], manifest: Manifest, foreign: list[str]) -> None:
        with uninterrupted():
            for path in foreign:
                os.makedirs(os.path.dirname(f"{self._displaced}/{path}"), exist_ok=True)
                os.rename(f"{self._out}/{path}", f"{self._displaced}/{path}")
            # Whichever version a kill leaves published, the manifest has to own it.
            both = replace(manifest, files=self.manifest.files | manifest.files)
            if both != self.manifest:
                write_manifest(self._out, self._vendor, both)
            swap_in(staged, self._stage, self._out)
            if manifest != both:
                write_manifest(self._out, self._vendor, manifest)


def recover(out: str) -> None:
    """Clear the stage, also after a run that was killed."""
    if os.path.isdir(stage := f"{out}/{STAGE}"):
        restore(glob("*/*", root_dir=f"{stage}/aside"), stage, out)
        shutil.rmtree(stage)
