"""One vendor's way through a build: its steps, then publishing, or neither if nothing changed."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct, msgpack
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location, Severity, printable
from oppflow.core.rules import Rule
from oppflow.pipeline.baseline import Accepted, with_baseline
from oppflow.pipeline.cache import Cache
from oppflow.pipeline.contents import Failures, assemble
from oppflow.pipeline.ledger import Ledger
from oppflow.pipeline.plan import Plan, Vendor
from oppflow.pipeline.pool import Pool, WorkerDied
from oppflow.pipeline.publish import Publisher
from oppflow.pipeline.reuse import Progress, silently
from oppflow.pipeline.stamps import Stamp, Stamps
from oppflow.reports.record import STEPS, OpRecord, StepRecord, VendorRecord
from oppflow.vendors.installation import CPU

if TYPE_CHECKING:
    from oppflow.pipeline.evaluation import Evaluation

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


class _Snapshot(Struct, frozen=True):
    """Everything that the last run looked at, and what it made of it."""

    inputs: dict[str, Stamp] = {}
    outputs: dict[str, Stamp] = {}
    settings: bytes = b""
    record: VendorRecord | None = None
    """None if the same inputs might give another result."""


class VendorBuild:
    def __init__(
        self, vendor: Vendor, plan: Plan, baseline: list[Accepted], pool: Pool, run_id: str
    ) -> None:
        self.name = vendor.name
        self.record = VendorRecord(vendor.name, vendor.root, "failed")
        self._vendor = vendor
        self._plan = plan
        self._baseline = [entry for entry in baseline if entry.vendor == vendor.name]
        self._pool = pool
        self._strays = f"{plan.out}/displaced/{run_id}"
        self._cache = Cache(f"{plan.out}/cache/{vendor.name}", plan.force)
        self._done: dict[str, StepRecord] = {}
        self._evaluation: Evaluation | None = None
        self._unchanged: VendorRecord | None = None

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
            self.record = replace(self.record, steps=list(self._done.values()))
            self._fail(BUILD_INTERRUPTED.at(Location("."), printable(cause)))

    def publish(self) -> None:
        """Decide the vendor's status and, unless errors forbid it, bring its output up to date."""
        steps = list(self._done.values())
        if self._unchanged:
            self.record = replace(self._unchanged, steps=steps)
            if (self._inputs.seen, self._live.seen) != (self._inputs.earlier, self._live.earlier):
                self._remember(self._unchanged)
        elif self._evaluation:
            self._publish(self._evaluation, steps)

    def _begin(self) -> None:
        plan, vendor = self._plan, self._vendor
        uses_library = vendor.config.tiling_library is not None
        environment = [os.environ.get(name) for name in _LIBRARY_ENVIRONMENT if uses_library]
        self._settings = msgpack.encode(
            (vendor, plan.scope, plan.keep_going, self._baseline, environment)
        )
        last = self._cache.load("snapshot", _Snapshot, plan.out) or _Snapshot()
        self._inputs, self._live = Stamps(vendor.root, last.inputs), Stamps(plan.out, last.outputs)
        if (
            last.record
            and last.settings == self._settings
            and self._inputs.all_unchanged()
            and self._live.all_unchanged()
        ):
            self._unchanged = last.record
        else:
            from oppflow.pipeline.evaluation import Evaluation

            # Only what this run looks at belongs in the next snapshot.
            self._inputs.forget()
            self._live.forget()
            self._evaluation = Evaluation(vendor, self._inputs, self._cache, self._pool)

    def _publish(self, evaluation: "Evaluation", steps: list[StepRecord]) -> None:
        known, scope = evaluation.known, self._plan.scope
        in_scope = (f for f in evaluation.findings() if scope.holds(f.op, f.soc))
        findings = list(with_baseline(in_scope, self.name, self._baseline))
        failed = any(finding.fails for finding in findings)
        entries = [e for e in known.entries if scope.holds(e.name, e.soc)]
        self.record = VendorRecord(
            self.name,
            self._vendor.root,
            "failed" if failed else "passed",
            steps=steps,
            findings=findings,
            ops=[OpRecord(e.name, CPU if e.is_cpu else e.soc or "any", e.dtypes) for e in entries],
            layouts=[layout for layout in known.layouts if scope.holds(layout.op, layout.soc)],
            kernels=sum(scope.holds(file.op, file.soc) for file in known.kernels),
            headers=sum(scope.holds(file.op, file.soc) for file in known.headers),
            torch_functions=known.torch_functions,
            notes=known.notes,
        )
        is_repeatable = evaluation.is_repeatable
        written, notes = 0, []
        if not failed or self._plan.keep_going:
            publisher = Publisher(self.name, self._live, self._pool, self._cache)
            failures = Failures(findings)
            files, tags = assemble(
                known.contents, failures, scope, publisher.ledger.files, self._live
            )
            if files or not failed:
                ledger = Ledger(origin=self._vendor.origin, files=tags)
                try:
                    done = publisher.publish(
                        files, ledger, self._inputs, self._vendor.archive, self._strays
                    )
                except InputError as error:
                    self._fail(error.finding)
                    is_repeatable = False
                else:
                    self.record = replace(self.record, published=True, left_out=failures.names())
                    written = done.written
                    if done.displaced:
                        notes = [f"files that oppflow had not written were moved to {self._strays}"]
        self._remember(self.record if is_repeatable else None)
        self.record = replace(self.record, written=written, notes=self.record.notes + notes)

    def _fail(self, finding: Finding) -> None:
        findings = [replace(finding, vendor=self.name), *self.record.findings]
        self.record = replace(self.record, status="failed", findings=findings)

    def _remember(self, record: VendorRecord | None) -> None:
        snapshot = _Snapshot(self._inputs.seen, self._live.seen, self._settings, record)
        self._cache.store("snapshot", snapshot, self._plan.out)
