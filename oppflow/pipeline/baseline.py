"""The baseline: findings that a team has accepted, so that only new ones fail."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.files import read_text, write_atomically
from oppflow.core.findings import Finding, InputError, UsageError
from oppflow.core.jsontext import JsonDocument
from oppflow.pipeline.config import CONFIG_INVALID


class Accepted(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A finding's identity. It has no line, so that it survives edits around it."""

    vendor: str
    path: str
    rule: str
    op: str = ""
    soc: str = ""
    message: str

    @classmethod
    def of(cls, vendor: str, finding: Finding) -> "Accepted":
        path, rule, op, soc, message = finding.identity
        return cls(vendor=vendor, path=path, rule=rule, op=op, soc=soc, message=message)


class _File(Struct):
    format_version: Literal[1]
    findings: list[Accepted]


def read_baseline(path: str) -> list[Accepted]:
    if not os.path.lexists(path):
        return []
    try:
        return msgspec.convert(
            JsonDocument(read_text(path), path, CONFIG_INVALID).value, _File
        ).findings
    except InputError as error:
        raise UsageError(str(error)) from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: not a baseline of format_version 1: {error}") from None


def write_baseline(path: str, accepted: Iterable[Accepted]) -> None:
    """A finding per line, sorted, so that a review shows exactly what is being accepted."""
    rows = sorted(msgspec.json.format(msgspec.json.encode(row), indent=0) for row in accepted)
    body = b",".join(b"\n    " + row for row in rows)
    write_atomically(path, b'{\n  "format_version": 1,\n  "findings": [%b\n  ]\n}\n' % body)


def with_baseline(
    findings: Iterable[Finding], vendor: str, baseline: list[Accepted]
) -> Iterator[Finding]:
    """Mark the accepted findings, and name their vendor. Each entry accepts one occurrence."""
    left = Counter(baseline)
    for finding in findings:
        key = Accepted.of(vendor, finding)
        accepted = not finding.fatal and left[key] > 0
        if accepted:
            left[key] -= 1
        yield replace(finding, vendor=vendor, baselined=accepted)
