"""A vendor's state at any commit of its repository, worked out in a scratch copy of its root."""

import os
import shutil
from collections.abc import Callable
from glob import glob
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import UsageError, printable
from oppflow.pipeline.plan import Vendor
from oppflow.pipeline.steps.runner import evaluate
from oppflow.pipeline.steps.state import Results
from oppflow.reports.record import VendorRecord
from oppflow.vendors.git import PLAIN_CHECKOUT, GitError, git, git_line, no_filters
from oppflow.vendors.merge_base import merge_base
from oppflow.work.cache import Cache, Value
from oppflow.work.pool import Pool


class RevisionState(Struct, frozen=True):
    record: VendorRecord
    """Its findings, ops and layouts, as `changes.compared` takes them. No baseline is applied."""
    results: Results
    """Their root is the scratch copy, which holds this commit until the next is asked for."""


class Revisions:
    """The user's repository is only read: the copy has one of its own, which borrows the objects.

    The caller must make sure that no other process uses `folder`.
    """

    def __init__(self, vendor: Vendor, folder: str, pool: Pool) -> None:
        self._root = vendor.root
        self._pool = pool
        self._copy = f"{folder}/copy"
        self._units = f"{folder}/units"
        self._tree = f"{self._copy}/tree/{os.path.basename(vendor.root)}"
        self._vendor = _moved(vendor, self._tree)
        self._is_open = False

    def start_from(self, cache: Cache) -> None:
        """Copy the vendor's cached units. They are valid for the same files in any folder."""
        os.makedirs(self._units, exist_ok=True)
        for name in glob("*.*.msgpack", root_dir=cache.folder) if cache.folder else ():
            shutil.copyfile(f"{cache.folder}/{name}", f"{self._units}/{name}")

    def at(self, commit: str) -> RevisionState:
        """`commit` is a full id. Raises `GitError`, and what a build's steps raise."""
        self._move_to(commit)
        evaluation = evaluate(self._vendor, Cache(self._units), self._pool)
        results, findings = evaluation.results, evaluation.findings()
        record = VendorRecord(
            self._vendor.name,
            self._root,
            "failed" if any(finding.fails for finding in findings) else "passed",
            revision=commit,
            findings=findings,
            ops=results.op_records,
            omitted=results.omitted,
            layouts=results.tiling.layouts,
        )
        return RevisionState(record, results)

    def _move_to(self, commit: str) -> None:
        """Git writes only the files that differ, and those that someone has changed."""
        name = os.fsencode(f"{commit}:./\n")
        found = git(self._root, "cat-file", "--batch-check", stdin=name).split()
        tree = found[0].decode() if found[1:2] == [b"tree"] else "--empty"
        if not self._is_open and os.path.exists(self._copy):
            try:
                self._open()
                self._git("read-tree", "--reset", "-u", tree)
                # After a kill or a full disk, the tree may hold files that the index does not know.
                self._git("clean", "-ffdxq")
                return
            except GitError:
                shutil.rmtree(self._copy)
                self._is_open = False
        if not self._is_open:
            self._open()
        self._git("read-tree", "--reset", "-u", tree)

    def _open(self) -> None:
        own = f"{self._copy}/git"
        os.makedirs(self._tree, exist_ok=True)
        hashes = git_line(self._root, "rev-parse", "--show-object-format")
        git(self._copy, "init", "--bare", "--template=", f"--object-format={hashes}", own)
        objects = git_line(self._root, "rev-parse", "--git-path", "objects")
        with open(f"{own}/objects/info/alternates", "wb") as file:
            file.write(os.fsencode(os.path.join(self._root, objects)))
        self._is_open = True

    def _git(self, *arguments: str) -> None:
        own = f"{self._copy}/git"
        places = f"--git-dir={own}", f"--work-tree={self._tree}"
        settings = PLAIN_CHECKOUT | no_filters(own)
        git(self._tree, *places, *arguments, settings=settings, seconds=3600)


def at_merge_base(
    revision: str,
    vendor: Vendor,
    cache: Cache,
    pool: Pool,
    name: str,
    kind: type[Value],
    derive: Callable[[RevisionState], Value],
) -> Value | None:
    """What `derive` makes of the vendor at the merge base of HEAD and `revision`.

    None if its root did not exist then. The value is kept as `name` in the vendor's `cache`.
    """
    try:
        commit = merge_base(vendor.root, revision)
        value = cache.load(name, kind, (commit, vendor))
        if value is None and git(vendor.root, "ls-tree", commit):
            with TemporaryDirectory(prefix="oppflow-") as folder:
                revisions = Revisions(vendor, os.path.realpath(folder), pool)
                revisions.start_from(cache)
                value = derive(revisions.at(commit))
            cache.store(name, value, (commit, vendor))
    except GitError as error:
        raise UsageError(printable(f"{vendor.root}: --since: {error}")) from None
    return value


def _moved(vendor: Vendor, root: str) -> Vendor:
    """Inputs outside the root stay today's. No build or library of an old commit is run."""

    def moved(path: str) -> str:
        return os.path.relpath(f"{vendor.root}/{path}", root) if path.startswith("../") else path

    if registry := vendor.config.registry:
        registry = replace(registry, native=moved(registry.native), plugin=moved(registry.plugin))
    config = replace(vendor.config, registry=registry, compile=None, tiling_library=None)
    return replace(vendor, root=root, config=config)
