"""The commits between two revisions, and what each did below a vendor's root."""

import os
from functools import cache

from msgspec import Struct

from oppflow.core.findings import Commit, printable
from oppflow.core.wording import short_id
from oppflow.vendors.git import GitError, commit_of, git, git_line, is_shallow

MAX_COMMITS = 1000
MAX_TEXT = 200

_NAMES_ONLY = (
    "diff-tree",
    "-r",
    "-z",
    "--name-status",
    "--relative",
    "--no-ext-diff",
    "--no-textconv",
)


class CommitDiff(Struct, frozen=True):
    """A commit, and the files in which it differs from one of its parents."""

    commit: Commit
    parent: str
    merged: tuple[str, ...]
    """Its other parents."""
    paths: frozenset[str]
    """What differs from `parent`. A renamed file has both of its names."""
    edited: frozenset[str]
    """Of those, the files that were neither added nor deleted."""


class Commits:
    def __init__(self, root: str) -> None:
        self._root = root
        self.between = cache(self._between)
        self.fork_of = cache(self._fork_of)

    def why_unsearchable(self, base: str, tip: str) -> str:
        """Why the commits from `base` to `tip` cannot be searched; empty if they can."""
        if not commit_of(self._root, base) or self.fork_of(base, tip) != base:
            if is_shallow(self._root):
                return f"the clone is shallow, and does not reach back to {short_id(base)}"
            return f"{short_id(base)} is no ancestor of this revision, as after a force push"
        if int(git_line(self._root, "rev-list", "--count", f"{base}..{tip}", "--")) > MAX_COMMITS:
            return f"more than {MAX_COMMITS:,} commits have landed since {short_id(base)}"
        return ""

    def renames(self, old: str, new: str) -> dict[str, str]:
        fields = self._differences("-M", "--diff-filter=R", old, new)
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def _between(self, base: str, tip: str) -> list[CommitDiff]:
        """One line of descent from an ancestor, oldest first. It prefers first parents."""
        options = "--ancestry-path", "--encoding=UTF-8", "--format=%x00%H%x00%P%x00%an%x00%s"
        listing = git(self._root, "rev-list", *options, f"{base}..{tip}", "--")
        fields = listing.decode(errors="replace").split("\0")[1:]
        known = {fields[n]: fields[n + 1 : n + 4] for n in range(0, len(fields), 4)}
        line = []
        while tip != base:
            parents, author, rest = known[tip]
            subject = rest.partition("\n")[0]
            parent = next(each for each in parents.split() if each in known or each == base)
            commit = Commit(tip, printable(author[:MAX_TEXT]), printable(subject[:MAX_TEXT]))
            merged = tuple(each for each in parents.split() if each != parent)
            changed = self._differences("--no-renames", parent, tip)
            statuses = dict(zip(changed[1::2], changed[::2], strict=True))
            edited = frozenset(path for path in statuses if statuses[path] == "M")
            line.append(CommitDiff(commit, parent, merged, frozenset(statuses), edited))
            tip = parent
        return line[::-1]

    def _fork_of(self, one: str, other: str) -> str | None:
        try:
            return git_line(self._root, "merge-base", one, other)
        except GitError:  # They have no commit in common.
            return None

    def _differences(self, *arguments: str) -> list[str]:
        return os.fsdecode(git(self._root, *_NAMES_ONLY, *arguments, "--")).split("\0")[:-1]
