"""One vendor's way through a build: its steps, then publishing, or neither if nothing changed."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct, msgpack
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location, Severity, printable
from oppflow.core.rules import Rule
from oppflow.core.selection import Subject
from oppflow.core.socs import ANY_SOC, CPU
from oppflow.pipeline.baseline import Accepted, with_baseline
from oppflow.pipeline.plan import Plan, Vendor
from oppflow.pipeline.tables import Tables
from oppflow.publish.manifest import Ledger
from oppflow.publish.publisher import Published, Publisher
from oppflow.publish.selection import Contents, Failures, assemble
from oppflow.reports.record import STEPS, OpRecord, StepRecord, VendorRecord
from oppflow.work.cached_work import Progress, silently
from oppflow.work.file_state import Stamp, Stamps
from oppflow.work.pool import Pool, WorkerDied

if TYPE_CHECKING:
    from oppflow.pipeline.steps.runner import Evaluation

BUILD_INTERRUPTED = Rule(
    "build-interrupted",
    Severity.ERROR,
    finds="A vendor's build that the machine cut short: a full disk, an I/O fault, a dead worker.",
    why="It says nothing about the inputs, so the command exits with status 2.",
    fix="remove the cause and build again; the last good output is untouched",
    fatal=True,
)

# What decides which libregister.so a tiling library meets.
_LIBRARY_ENVIRONMENT = ("LD_LIBRARY_PATH", "ASCEND_HOME_PATH", "ASCEND_OPP_PATH")


class Run(Struct, frozen=True):
    """What the vendors of one build share."""

    id: str
    plan: Plan
    baseline: list[Accepted]
    pool: Pool
    tables: Tables


class _Snapshot(Struct, frozen=True):
    """Everything that the last run looked at, and what it made of it."""

    inputs: dict[str, Stamp] = {}
    outputs: dict[str, Stamp] = {}
    settings: bytes = b""
    record: VendorRecord | None = None
    """None if the same inputs might give another result."""
    subjects: list[Subject] = []


class VendorBuild:
    def __init__(self, vendor: Vendor, run: Run) -> None:
        self.name = vendor.name
        self.record = VendorRecord(vendor.name, vendor.root, "failed")
        self.subjects: list[Subject] = []
        """Known only in a narrowed run."""
        self._vendor = vendor
        self._run = run
        self._baseline = [entry for entry in run.baseline if entry.vendor == vendor.name]
        self._cache = run.plan.cache(vendor.name)
        self._done: dict[str, StepRecord] = {}
        self._evaluation: Evaluation | None = None
        self._unchanged: VendorRecord | None = None
        self._settings = b""
        self._inputs, self._live = Stamps(vendor.root), Stamps(run.plan.out)

    @property
    def steps(self) -> list[str]:
        """The optional steps appear here once "discover" has run."""
        if self._unchanged:
            return [step.name for step in self._unchanged.steps]
        return self._evaluation.steps if self._evaluation else list(STEPS[:4])

    def run(self, step: str, progress: Progress = silently) -> StepRecord:
        """Faults of the input become findings. Those of the machine are raised, to be retried."""
        if step == STEPS[0]:
            self._begin()
        if self._evaluation:
            self._done[step] = self._evaluation.run(step, progress)
        elif self._unchanged:
            last = next(record for record in self._unchanged.steps if record.name == step)
            self._done[step] = StepRecord(step, reused=last.ran + last.reused, summary=last.summary)
        self.record = replace(self.record, steps=list(self._done.values()))
        return self._done[step]

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Wrap the steps and `publish` in this, so that one vendor's trouble stops no other."""
        try:
            yield
        except (OSError, WorkerDied) as error:
            cause = str(error)
            if isinstance(error, OSError) and error.strerror:
                cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
            self._fail(BUILD_INTERRUPTED.at(Location("."), printable(cause)))

    def publish(self) -> None:
        """Decide the vendor's status and, unless errors forbid it, bring its output up to date."""
        if self._unchanged:
            self.record = replace(self._unchanged, steps=self.record.steps)
            if (self._inputs.seen, self._live.seen) != (self._inputs.earlier, self._live.earlier):
                self._remember(self._unchanged)
        elif self._evaluation:
            self._conclude(self._evaluation)

    def _begin(self) -> None:
        plan, vendor = self._run.plan, self._vendor
        uses_library = vendor.config.tiling_library is not None
        environment = [os.environ.get(name) for name in _LIBRARY_ENVIRONMENT if uses_library]
        self._settings = msgpack.encode(
            (vendor, plan.selection, plan.keep_going, self._baseline, environment)
        )
        last = self._cache.load("snapshot", _Snapshot, plan.out) or _Snapshot()
        self._inputs, self._live = Stamps(vendor.root, last.inputs), Stamps(plan.out, last.outputs)
        if (
            last.record
            and last.settings == self._settings
            and self._inputs.all_unchanged()
            and self._live.all_unchanged()
        ):
            self._unchanged, self.subjects = last.record, last.subjects
        else:
            self._run.tables.prepare()
            from oppflow.pipeline.steps.runner import Evaluation

            self._inputs.restart()
            self._live.restart()
            self._evaluation = Evaluation(vendor, self._inputs, self._cache, self._run.pool)

    def _conclude(self, evaluation: "Evaluation") -> None:
        self.record = self._record_of(evaluation)
        self.subjects = evaluation.subjects() if self._run.plan.selection else []
        try:
            done = self._write(evaluation.known.contents)
        except InputError as error:
            self._fail(error.finding)
            self._remember(None)
            return
        self._remember(self.record if evaluation.is_repeatable else None)
        # True of this run only, so no part of the snapshot.
        notes = [f"files that oppflow had not written were moved to {to}" for to in done.displaced]
        self.record = replace(self.record, written=done.written, notes=self.record.notes + notes)

    def _record_of(self, evaluation: "Evaluation") -> VendorRecord:
        known, holds = evaluation.known, self._run.plan.selection.holds
        in_scope = (finding for finding in evaluation.findings() if holds(finding.op, finding.soc))
        findings = list(with_baseline(in_scope, self.name, self._baseline))
        return replace(
            self.record,
            status="failed" if any(finding.fails for finding in findings) else "passed",
            findings=findings,
            ops=[
                OpRecord(entry.name, CPU if entry.is_cpu else entry.soc or ANY_SOC, entry.dtypes)
                for entry in known.entries
                if holds(entry.name, entry.soc)
            ],
            layouts=[layout for layout in known.layouts if holds(layout.op, layout.soc)],
            kernels=sum(holds(file.op, file.soc) for file in known.kernels),
            headers=sum(holds(file.op, file.soc) for file in known.headers),
            torch_functions=known.torch_functions,
            notes=known.notes,
        )

    def _write(self, contents: Contents) -> Published:
        plan, failed = self._run.plan, self.record.status == "failed"
        if failed and not plan.keep_going:
            return Published()
        publisher = Publisher(self.name, self._live, self._run.pool, self._cache, self._run.id)
        failures = Failures(self.record.findings)
        files, tags = assemble(
            contents, failures, plan.selection, publisher.ledger.files, self._live
        )
        if failed and not files:
            return Published()
        ledger = Ledger(origin=self._vendor.origin, files=tags)
        # A narrowed run removes nothing else that was published, so it keeps an archive current.
        archive = self._vendor.archive or (bool(plan.selection) and publisher.has_archive)
        done = publisher.publish(files, ledger, self._inputs, archive)
        self.record = replace(self.record, published=True, left_out=failures.names())
        return done

    def _fail(self, finding: Finding) -> None:
        findings = [replace(finding, vendor=self.name), *self.record.findings]
        self.record = replace(self.record, status="failed", findings=findings)

    def _remember(self, record: VendorRecord | None) -> None:
        snapshot = _Snapshot(
            self._inputs.seen, self._live.seen, self._settings, record, self.subjects
        )
        self._cache.store("snapshot", snapshot, self._run.plan.out)
