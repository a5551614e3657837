"""Deciding which units of work have to run again, and running those in parallel."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import msgpack

from oppflow.core.defines import Defines
from oppflow.core.findings import Finding, Location
from oppflow.core.rules import INPUT_CHANGED
from oppflow.core.work import Job, Progress, Result, Unit, Work
from oppflow.work.cache import Cache
from oppflow.work.file_state import START, Stamp, Stamps
from oppflow.work.pool import Pool
from oppflow.work.worker import Batch, Done, Outcome, decoders, job_digest, run_batch, run_jobs

_BATCHES_PER_WORKER = 8


class CachedWork(Work):
    """The work of one step."""

    FIRST_RUN = "nothing was cached"

    def __init__(
        self,
        paths: list[str],
        stamps: Stamps,
        cache: Cache,
        pool: Pool,
        progress: Progress,
        defines: Defines | None = None,
    ) -> None:
        super().__init__(stamps.tree(paths, defines))
        self.reused = 0
        self.rebuilt: dict[str, list[str]] = defaultdict(list)
        self.is_repeatable = True
        """False once something failed that may work next time, with the same inputs."""
        self.is_partial = False
        """The jobs are only some of their kind, so the cached results of the others stay."""
        self.paths = paths
        self.stamps = stamps
        self.cache = cache
        self._pool = pool
        self.progress = progress
        self._calls: dict[str, int] = defaultdict(int)

    def use_listing(self, paths: list[str]) -> None:
        self.paths = paths
        self.tree = self.stamps.tree(paths, self.tree.defines)

    def map(self, unit: Unit[Job, Result], jobs: Mapping[str, Job]) -> dict[str, Result]:
        outcomes = self._outcomes(unit, jobs)
        results, decode = {}, decoders(unit)[1].decode
        for name in jobs:
            # Each is freed as it is decoded, or a large build would hold everything twice.
            outcome = outcomes.pop(name)
            self.findings += outcome.findings
            if outcome.result is not None:
                results[name] = decode(outcome.result)
        return results

    def _outcomes(self, unit: Unit[Job, Any], jobs: Mapping[str, Job]) -> dict[str, Outcome]:
        name = f"{unit.__module__.removeprefix('oppflow.')}.{unit.__name__}"
        self._calls[name] += 1
        name = f"{name}.{self._calls[name]}"
        earlier = self.cache.load_table(name, dict[str, Outcome])

        outcomes, stale = {}, {}
        for job_name, job in jobs.items():
            encoded = msgpack.encode(job)
            if reason := self._reason_to_run(earlier.get(job_name), encoded):
                stale[job_name] = encoded
                self.rebuilt[reason if earlier else self.FIRST_RUN].append(job_name)
            else:
                outcomes[job_name] = earlier[job_name]
        self.reused += len(outcomes)
        if removed := [] if self.is_partial else sorted(earlier.keys() - jobs.keys()):
            self.rebuilt["removed"] += removed

        for done in self._run(unit, stale):
            outcomes |= done.outcomes
            self._note(done.stamps)
            self.progress(len(outcomes), len(jobs))
        if stale or removed:
            kept = {key: outcome for key, outcome in outcomes.items() if outcome.is_repeatable}
            self.is_repeatable &= len(kept) == len(outcomes)
            if self.is_partial:
                kept |= {key: outcome for key, outcome in earlier.items() if key not in jobs}
            self.cache.store_table(name, kept, changed=[*stale, *removed])
        return outcomes

    def once(
        self,
        name: str,
        key: Any,
        compute: Callable[[], tuple[Result, list[Finding]]],
        kind: type[Result],
    ) -> Result:
        """For work that reaches beyond the tree: `key` must hold all that it depends on."""
        outcome = self.cache.load("once", tuple[bytes, list[Finding]], (name, key))
        if outcome:
            self.reused += 1
            result, findings = msgpack.decode(outcome[0], type=kind), outcome[1]
        else:
            self.rebuilt["it or its settings changed"].append(name)
            result, findings = compute()
            if any(finding.fatal for finding in findings):
                self.is_repeatable = False
            else:
                self.cache.store("once", (msgpack.encode(result), findings), (name, key))
        self.findings += findings
        return result

    def _reason_to_run(self, earlier: Outcome | None, job: bytes) -> str:
        if earlier is None:
            return "new"
        for path, content in earlier.reads.items():
            if (now := self.stamps.of(path)[1]) != content:
                return path.removesuffix(START) + (" changed" if now else " is gone")
        for name, paths in earlier.lookups.items():
            if self.tree.named(name) != paths:
                return f"a file named {name} appeared or went"
        for path, was_there in earlier.probes.items():
            if self.tree.has(path) != was_there:
                return f"{path} is gone" if was_there else f"{path} appeared"
        is_same = earlier.job == job_digest(self.tree, job)
        return "" if is_same else "its settings or related files changed"

    def _run(self, unit: Unit[Any, Any], jobs: dict[str, bytes]) -> Iterator[Done]:
        """Start in this process, and use the pool only if the work takes long enough."""
        waiting = list(jobs.items())[::-1]
        deadline = time.monotonic() + self._pool.start_seconds
        while waiting:
            if self._pool.is_parallel and len(waiting) > 1 and time.monotonic() >= deadline:
                break
            yield run_jobs(unit, self.tree, dict([waiting.pop()]))
        if waiting:
            waiting.reverse()
            paths = "\n".join(self.paths)
            # Neighbouring jobs share headers, so they go into one batch.
            runs = self._pool.split(waiting, _BATCHES_PER_WORKER)
            batches = [
                Batch(unit, self.tree.root, paths, self.tree.defines, dict(run)) for run in runs
            ]
            for encoded in self._pool.run(run_batch, batches):
                yield msgpack.decode(encoded, type=Done)

    def _note(self, stamps: dict[str, Stamp]) -> None:
        for path, stamp in stamps.items():
            if self.stamps.seen.setdefault(path, stamp)[1] != stamp[1]:
                where = Location(path.removesuffix(START))
                self.findings.append(INPUT_CHANGED.at(where, "changed during the build"))
                self.is_repeatable = False
