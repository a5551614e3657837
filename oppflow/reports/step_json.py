"""The members that the files of all steps, `steps/<vendor>/<step>.json`, have in common."""

from collections.abc import Mapping, Sequence

import msgspec

from oppflow.core.findings import Finding
from oppflow.core.omissions import Omission

FORMAT_VERSION = 1


def step_json(
    vendor: str,
    step: str,
    summary: str,
    members: Mapping[str, object],
    omitted: Sequence[Omission],
    findings: Sequence[Finding],
) -> bytes:
    head = {"format_version": FORMAT_VERSION, "vendor": vendor, "step": step, "summary": summary}
    document = {**head, **members, "omitted": omitted, "findings": findings}
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"
