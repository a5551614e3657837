"""Running units of work, and noting everything that each one asks about. Workers run this."""

import time
from functools import cache, lru_cache
from typing import Any, get_args, get_type_hints

from msgspec import Struct, msgpack

from oppflow.core.defines import Defines
from oppflow.core.findings import (
    Finding,
    InputError,
    Location,
    Severity,
    printable,
    with_source_lines,
)
from oppflow.core.outputs import digest
from oppflow.core.rules import Rule
from oppflow.core.tree import Tree
from oppflow.core.work import Unit
from oppflow.work.file_state import START, Stamp, make_stamp, stamp_start

INTERNAL_ERROR = Rule(
    "internal-error",
    Severity.ERROR,
    finds="A file on which oppflow itself failed.",
    why="Nothing is known about the file, so it cannot count as built.",
    fix="report this as a bug, with the file; exclude it meanwhile",
    fatal=True,
)


class Outcome(Struct, frozen=True, array_like=True):
    """What a unit gave, and all that this depended on."""

    job: bytes
    """Its `job_digest`."""
    reads: dict[str, bytes]
    """The digest of each file read; empty for one that could not be."""
    lookups: dict[str, tuple[str, ...]]
    probes: dict[str, bool]
    result: memoryview | None
    """Still encoded, and not copied out of the buffer that it came in."""
    findings: list[Finding]

    @property
    def is_repeatable(self) -> bool:
        return all(self.reads.values()) and all(
            f.rule != INTERNAL_ERROR.name for f in self.findings
        )


class Batch(Struct, frozen=True):
    unit: Unit[Any, Any]
    root: str
    paths: str
    """The tree's listing, a path per line: one string is much cheaper to send than a list."""
    defines: Defines
    jobs: dict[str, bytes]


class Done(Struct, frozen=True):
    outcomes: dict[str, Outcome]
    stamps: dict[str, Stamp]


class RecordingTree(Tree):
    def __init__(self, tree: Tree) -> None:
        self.root, self.defines = tree.root, tree.defines
        self._tree = tree
        self._contents: dict[str, bytes] = {}
        self.stamps: dict[str, Stamp] = {}
        self.reads: dict[str, bytes] = {}
        self.lookups: dict[str, tuple[str, ...]] = {}
        self.probes: dict[str, bool] = {}

    def read(self, path: str) -> bytes:
        # A unit sees one version of each file, even if it changes meanwhile.
        if path not in self._contents:
            self.reads[path] = b""
            now = time.time_ns()
            data, status = self._tree.read_with_status(path)
            self._contents[path], self.reads[path] = data, digest(data)
            self.stamps[path] = make_stamp(status, self.reads[path], now)
        return self._contents[path]

    def start(self, path: str) -> bytes:
        self.reads[path + START] = b""
        data, stamp = stamp_start(self._tree, path)
        self.reads[path + START], self.stamps[path + START] = stamp[1], stamp
        return data

    def named(self, name: str) -> tuple[str, ...]:
        found = self.lookups[name] = self._tree.named(name)
        return found

    def has(self, path: str) -> bool:
        found = self.probes[path] = self._tree.has(path)
        return found


def run_batch(batch: Batch) -> bytes:
    """An encoded `Done`."""
    tree = _tree(batch.root, batch.paths, tuple(batch.defines.items()))
    return msgpack.encode(run_jobs(batch.unit, tree, batch.jobs))


def job_digest(tree: Tree, job: bytes) -> bytes:
    return digest(job + msgpack.encode(tree.defines))


def run_jobs(unit: Unit[Any, Any], tree: Tree, jobs: dict[str, bytes]) -> Done:
    done = Done({}, {})
    for name, job in jobs.items():
        recording = RecordingTree(tree)
        encoded = None
        try:
            result, findings = unit(recording, decoders(unit)[0].decode(job))
            encoded = memoryview(msgpack.encode(result))
            findings = msgpack.decode(msgpack.encode(findings), type=list[Finding])
        except InputError as error:
            findings = [error.finding]
        except OSError:
            raise
        except Exception as error:  # One file must not stop its neighbours.
            message = printable(f"oppflow failed here: {error!r}"[:300])
            findings = [INTERNAL_ERROR.at(Location(name.partition("#")[0]), message)]
        findings = with_source_lines(findings, recording.text)
        asked = recording.reads, recording.lookups, recording.probes
        done.outcomes[name] = Outcome(job_digest(tree, job), *asked, encoded, findings)
        done.stamps.update(recording.stamps)
    return done


@cache
def decoders(unit: Unit[Any, Any]) -> tuple[msgpack.Decoder[Any], msgpack.Decoder[Any]]:
    """For a unit's job and its result, from its annotations."""
    _, job, returned = get_type_hints(unit).values()
    return msgpack.Decoder(job), msgpack.Decoder(get_args(returned)[0])


@lru_cache(maxsize=1)
def _tree(root: str, paths: str, defines: tuple[tuple[str, str | None], ...]) -> Tree:
    return Tree(root, paths.split("\n"), dict(defines))
