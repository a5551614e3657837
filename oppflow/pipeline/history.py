"""Run records on disk: reading the last, writing the next, and pruning the old."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from oppflow.core.files import without_waiting, write_atomically
from oppflow.core.findings import Finding, UsageError
from oppflow.reports.record import FORMAT_VERSION, RunRecord

_RUN_ID = re.compile(r"\d{8}T\d{6}\.\d{6}Z")


class _Versioned(msgspec.Struct):
    format_version: int


def run_id(started: datetime) -> str:
    """Sorts by time. Builds into one folder take turns, so no two share one."""
    return started.strftime("%Y%m%dT%H%M%S.%fZ")


def last_record(out: str) -> RunRecord | None:
    return next(records(out), None)


def records(out: str) -> Iterator[RunRecord]:
    """The readable records, newest first.

    One dated in the future was written under a wrong clock, and would stay the newest for ever.
    It comes after all others.
    """
    now = run_id(datetime.now(UTC))
    for run in sorted(_runs(out), key=lambda run: (run <= now, run), reverse=True):
        path = f"{out}/runs/{run}/run.json"
        with contextlib.suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            with open(path, "rb", opener=without_waiting) as file:
                data = file.read()
            if msgspec.json.decode(data, type=_Versioned).format_version > FORMAT_VERSION:
                raise UsageError(f"{path} is from a newer oppflow; upgrade, or use another --out")
            record = msgspec.json.decode(data, type=RunRecord)
            yield _from_version_1(record) if record.format_version == 1 else record


def _from_version_1(record: RunRecord) -> RunRecord:
    """The mark is on each finding, because later records carry on those that were not checked."""

    def marked(findings: list[Finding]) -> list[Finding]:
        return [replace(finding, predates_subjects=True) for finding in findings]

    vendors = [
        replace(vendor, findings=marked(vendor.findings), unchecked=marked(vendor.unchecked))
        for vendor in record.vendors
    ]
    return replace(record, vendors=vendors)


def save_record(out: str, record: RunRecord, keep: int) -> None:
    write_atomically(f"{out}/runs/{record.id}/run.json", msgspec.json.encode(record))
    # Later records are neither counted nor deleted: it may be this run's clock that is wrong.
    older = [run for run in _runs(out) if run < record.id]
    for run in older[: max(len(older) - keep + 1, 0)]:
        # The folder stays if someone has put another file into it.
        with contextlib.suppress(OSError):
            os.unlink(f"{out}/runs/{run}/run.json")
            os.rmdir(f"{out}/runs/{run}")


def _runs(out: str) -> list[str]:
    names = os.listdir(f"{out}/runs") if os.path.isdir(f"{out}/runs") else []
    return sorted(filter(_RUN_ID.fullmatch, names))
