"""Where a vendor's sources come from: the fetch step, and the revision that a build records."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from urllib.parse import quote

from msgspec.structs import replace

from oppflow.core.files import write_atomically
from oppflow.core.findings import Finding, Location, Severity, printable, quoted
from oppflow.core.rules import Rule
from oppflow.core.wording import short_id
from oppflow.ops.layout import CPP_SUFFIXES
from oppflow.pipeline.plan import Plan, Vendor, checkout_folder
from oppflow.publish.kept import keep_package
from oppflow.reports.record import FETCH, SourceLinks, StepRecord, VendorRecord
from oppflow.vendors.built import BUILD_FOLDER_PATTERNS
from oppflow.vendors.git import (
    GitError,
    Revision,
    git,
    git_line,
    repository_around,
    revision_of,
    submodules,
)
from oppflow.vendors.remote import GitSettings, web_pages
from oppflow.vendors.walk import OUTPUT_FOLDERS, matcher

FETCH_FAILED = Rule(
    "fetch-failed",
    Severity.ERROR,
    finds="A vendor whose git repository, ref or folder could not be fetched.",
    why="Building the last checkout instead would pass old sources off as today's.",
    fix="check the vendor's `git` and `root`, and that `git ls-remote URL` works without a prompt",
    fatal=True,
)
NOT_FETCHED = Rule(
    "not-fetched",
    Severity.WARNING,
    finds="A submodule, or a file kept in Git LFS, in a vendor that oppflow fetches. It is an "
    "error for a file that is named like a source or a binary.",
    why="oppflow fetches neither, so the folder is empty and the file is only a pointer.",
    fix="exclude it if the package does not need it; else keep a checkout of your own as `root`",
)

_NEEDED_SUFFIXES = (".o", ".so", ".a", ".ini", ".json", ".py", *CPP_SUFFIXES)


class VendorSource:
    def __init__(self, vendor: Vendor, plan: Plan) -> None:
        self.remote = vendor.config.git
        self.findings: list[Finding] = []
        """What fetching found."""
        self.revision: Revision | None = None
        self._vendor = vendor
        self._plan = plan
        self._links: SourceLinks | None = None
        self._notes: list[str] = []

    def fetch(self, remote: GitSettings) -> StepRecord:
        """`remote` is free of credentials. If there is no `revision` afterwards, this failed."""
        from oppflow.vendors.checkout import Checkout

        vendor, started = self._vendor, time.monotonic()
        top = checkout_folder(self._plan.out, vendor.name)
        checkout = Checkout(top, replace(remote, url=self._plan.url_of(vendor)))
        what = f"{remote.ref} of {remote.url}"
        try:
            commit = checkout.update(BUILD_FOLDER_PATTERNS if vendor.config.compile else ())
            if not os.path.isdir(vendor.root) or os.path.realpath(vendor.root) != vendor.root:
                raise GitError(f"it has no folder {quoted(os.path.relpath(vendor.root, top))}")
            self.findings = list(_not_fetched(vendor))
        except GitError as error:
            summary = printable(f"cannot fetch {what}")
            self.findings = [FETCH_FAILED.at(Location("."), f"{summary}: {error}")]
        else:
            summary = printable(f"{what} is {short_id(commit)}")
            self.revision, self._notes = Revision(commit), checkout.notes
            self._links = _links(remote.url, commit, top, vendor.root)
        self._write_document(remote, summary)
        return StepRecord(FETCH, round(time.monotonic() - started, 3), ran=1, summary=summary)

    @contextlib.contextmanager
    def reading_revision(self) -> Iterator[None]:
        """Read a local root's revision while the block runs, because `git status` is slow."""
        if self.remote:
            yield
            return
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(_document_path(self._plan.out, self._vendor.name))
        reader = threading.Thread(target=self._read_revision, daemon=True)
        reader.start()
        yield
        reader.join()

    def described(self, record: VendorRecord) -> VendorRecord:
        """A commit can change while no input does, so none of this comes from the snapshot."""
        return replace(
            record,
            revision=self.revision.commit if self.revision else None,
            uncommitted=bool(self.revision and self.revision.uncommitted),
            links=self._links,
            notes=list(dict.fromkeys(record.notes + self._notes)),
        )

    def keep_package(self, record: VendorRecord, run: str) -> None:
        """Only a whole, good package of exactly one commit is worth going back to."""
        plan, revision = self._plan, self.revision
        is_good = record.status == "passed" and record.published and not plan.selection
        if is_good and revision and not revision.uncommitted:
            try:
                keep_package(plan.out, record.name, revision.commit, run, plan.config.keep_packages)
            except OSError as error:
                self._notes.append(f"the package was published, but no copy was kept: {error}")

    def _read_revision(self) -> None:
        root, written = self._vendor.root, [f"{self._plan.out}/{name}" for name in OUTPUT_FOLDERS]
        try:
            self.revision = revision_of(root, written)
            if self.revision and (top := repository_around(root)):
                url = git_line(root, "config", "--default=", "--get", "remote.origin.url")
                self._links = _links(url, self.revision.commit, top, root)
        except (GitError, OSError) as error:
            self._notes = [f"the revision could not be read: {error}"]

    def _write_document(self, remote: GitSettings, summary: str) -> None:
        from oppflow.reports.step_json import step_json

        commit = self.revision.commit if self.revision else None
        members = {"url": remote.url, "ref": remote.ref, "revision": commit}
        data = step_json(self._vendor.name, FETCH, summary, members, [], self.findings)
        write_atomically(_document_path(self._plan.out, self._vendor.name), data)


def forget_source(out: str, vendor: str) -> None:
    """Remove what fetching left, for a vendor that is gone."""
    from oppflow.vendors.checkout import remove_checkout

    remove_checkout(checkout_folder(out, vendor))
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(_document_path(out, vendor))


def _document_path(out: str, vendor: str) -> str:
    return f"{out}/steps/{vendor}/{FETCH}.json"


def _links(url: str, commit: str, top: str, root: str) -> SourceLinks | None:
    if not (pages := web_pages(url)):
        return None
    return SourceLinks(f"{pages}/commit/", f"{pages}/blob/{commit}{quote(root.removeprefix(top))}/")


def _not_fetched(vendor: Vendor) -> Iterator[Finding]:
    excluded = matcher(vendor.config.exclude)
    for path in submodules(vendor.root):
        if not excluded(f"{path}/"):
            yield NOT_FETCHED.at(Location(printable(path)), "this submodule was not fetched")
    names = git(vendor.root, "ls-files", "-z")
    answers = os.fsdecode(git(vendor.root, "check-attr", "--stdin", "-z", "filter", stdin=names))
    fields = answers.split("\0")
    for path, program in zip(fields[::3], fields[2::3], strict=False):
        if program == "lfs" and not excluded(path):
            level = Severity.ERROR if path.endswith(_NEEDED_SUFFIXES) else None
            message = "this file is kept in Git LFS, and was not fetched"
            yield NOT_FETCHED.at(Location(printable(path)), message, severity=level)
