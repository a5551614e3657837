"""How severe each rule is for one vendor."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from oppflow.core.findings import Finding, Severity

Profile = Literal["default", "reference", "strict"]
Level = Literal["error", "warning", "info", "off"]


def graded(
    findings: Iterable[Finding], profile: Profile, overrides: Mapping[str, Level] | None = None
) -> list[Finding]:
    """Apply the profile and the overrides, drop repeats, and sort by place."""
    result = []
    for finding in dict.fromkeys(findings):
        level = None if finding.fatal or not overrides else overrides.get(finding.rule)
        if level is None and profile == "strict" and finding.severity is Severity.WARNING:
            level = "error"
        if level != "off":
            result.append(replace(finding, severity=Severity(level)) if level else finding)
    return sorted(result, key=_order)


def _order(f: Finding) -> tuple[str | int, ...]:
    return f.path, f.line, f.rule, f.op or "", f.soc or "", f.message, f.subject
