"""The one way in which oppflow runs git, and what git says about a root.

Put `--end-of-options` before a URL or revision and `--` before a path, so that none is taken for an
option. A command that shows differences also needs `--no-ext-diff --no-textconv`.
"""

import contextlib
import os
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from oppflow.core.findings import printable

READ_SECONDS = 120.0
PLAIN_CHECKOUT = {
    "core.autocrlf": "false",
    "core.sparseCheckout": "false",
    "submodule.recurse": "false",
}
"""Settings with which a work tree gets exactly the files of a commit."""

_ERROR_LINES = 4
"""Those shown of each end of a long error. On a full disk, git has a line for every file."""
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    # Otherwise `git status` rewrites the index.
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "credential.interactive": "false",
    "log.showSignature": "false",
    "gc.autoDetach": "false",
}
# A git hook that runs oppflow sets these for its own repository. A trace would show credentials.
_NOT_INHERITED = re.compile(
    r"GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|OBJECT_DIRECTORY"
    r"|ALTERNATE_OBJECT_DIRECTORIES|\w+_PATHSPECS|TRACE\w*|CURL_VERBOSE)"
)
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?[^\s'\"]+")


class GitError(Exception):
    """Git failed, took too long or is not installed. The text holds no URL's credentials."""


class Revision(Struct, frozen=True):
    commit: str
    """The full id."""
    uncommitted: bool = False


def git(
    folder: str,
    *arguments: str,
    stdin: bytes = b"",
    settings: Mapping[str, str] | None = None,
    seconds: float = READ_SECONDS,
    network: bool = False,
    status: int = 0,
) -> bytes:
    """Run git in `folder` and return its output. It prompts for nothing, and runs no hook.

    A command that reads or writes a user's work tree also needs `settings=no_filters(folder)`.
    `status` is the exit status that means success.
    """
    import subprocess  # Slow to import, and most commands run no git.

    name = next(word for word in arguments if not word.startswith("-"))
    try:
        # Without a terminal of its own, ssh cannot ask either.
        process = subprocess.Popen(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_environment({**_SETTINGS, **(settings or {})}, network),
            start_new_session=True,
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    with process, _ending_with_us(process.pid):
        try:
            output, errors = process.communicate(stdin, seconds)
        except subprocess.TimeoutExpired:
            raise GitError(f"git {name} timed out after {seconds:g} s") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != status:
        # A server's own words may repeat a credential, in a form that cannot be recognised.
        own = re.sub(r"(?m)^remote:.*", "", errors.decode(errors="replace"))
        lines = without_credentials(own).strip().splitlines()
        if len(lines) > 2 * _ERROR_LINES:
            lines[_ERROR_LINES:-_ERROR_LINES] = ["..."]
        said = " ".join(" ".join(lines).split())
        raise GitError(printable(said) or f"git {name} ended with {process.returncode}")
    return output


def git_line(folder: str, *arguments: str) -> str:
    """The one line that a command prints."""
    return os.fsdecode(git(folder, *arguments)).removesuffix("\n")


def without_credentials(text: str) -> str:
    """Each URL in the text loses its user, password and query."""
    return _URL_SECRETS.sub("", text)


def no_filters(folder: str) -> dict[str, str]:
    """Settings that switch off the programs through which git would pass a work tree's files."""
    keys = os.fsdecode(git(folder, "config", "--list", "--name-only", "-z")).split("\0")
    return {key: "" for key in keys if key.startswith("filter.")}


def repository_around(folder: str) -> str | None:
    """The top of the work tree that holds this absolute path. It starts no process."""
    places = Path(folder), *Path(folder).parents
    return next((str(place) for place in places if os.path.exists(place / ".git")), None)


def is_shallow(folder: str) -> bool:
    return git_line(folder, "rev-parse", "--is-shallow-repository") == "true"


def commit_of(folder: str, ref: str) -> str | None:
    """The full id of the commit that `ref` names, or None if it names none."""
    if not ref.isprintable():
        return None
    found = git(folder, "cat-file", "--batch-check", stdin=f"{ref}^{{commit}}\n".encode()).split()
    return found[0].decode() if found[1:2] == [b"commit"] else None


def revision_of(root: str, ignored: Sequence[str] = ()) -> Revision | None:
    """None outside a repository, or before its first commit.

    Only changes below `root` count, and none in the folders `ignored`. All paths are absolute.
    """
    top = repository_around(root)
    if not top or not os.path.isdir(root) or not (commit := commit_of(root, "HEAD")):
        return None
    # `git status` says nothing about a folder that the repository ignores.
    is_known = root == top or git(top, "ls-tree", commit, "--", os.path.relpath(root, top))
    return Revision(commit, not is_known or _has_changes(top, root, ignored))


def _has_changes(top: str, root: str, ignored: Sequence[str]) -> bool:
    # Git would run a submodule's own filters, so submodules are visited here instead.
    options = "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty"
    status = git(root, "status", *options, "--", ".", settings=no_filters(root))
    changed = (os.path.join(top, os.fsdecode(entry[3:])) for entry in status.split(b"\0")[:-1])
    skipped = tuple(f"{folder}/" for folder in ignored)
    if not all(path.startswith(skipped) for path in changed):
        return True
    inner = submodules(root) if os.path.exists(f"{top}/.gitmodules") else []
    folders = (f"{root}/{path}" for path in inner if os.path.exists(f"{root}/{path}/.git"))
    return any(_has_changes(folder, folder, ignored) for folder in folders)


def submodules(folder: str) -> list[str]:
    """The submodules below the folder, as paths from it."""
    entries = os.fsdecode(git(folder, "ls-files", "--stage", "-z")).split("\0")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")]


@contextlib.contextmanager
def _ending_with_us(group: int) -> Iterator[None]:
    """If oppflow is killed, a shell finds its pipe closed and ends the process group.

    Git would otherwise go on writing into a checkout that the next build is using.
    """
    import subprocess

    command = ["/bin/sh", "-c", f"read line; kill -s KILL -- -{group} 2>/dev/null"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.kill()


def _environment(settings: Mapping[str, str], network: bool) -> dict[str, str]:
    """Settings travel here, since any user of the machine can read a command line."""
    result = {k: v for k, v in os.environ.items() if not _NOT_INHERITED.fullmatch(k)} | _ENVIRONMENT
    if not network:
        # A partial clone would otherwise fetch the objects that it lacks.
        result["GIT_ALLOW_PROTOCOL"] = ""
    first = int(result.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate(settings.items(), first):
        result |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return result | {"GIT_CONFIG_COUNT": str(first + len(settings))}
