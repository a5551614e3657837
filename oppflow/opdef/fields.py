"""The groups and fields of one op-info section, while it is put together."""

from collections.abc import Iterator, Mapping

from oppflow.core.findings import Finding, Location, quoted
from oppflow.opdef.model import Stated
from oppflow.opdef.rules import SETTING


class SectionFields:
    """Groups of fields, with the line of each that the op's own file states."""

    def __init__(self, path: str, base: "SectionFields | None" = None) -> None:
        self.path = path
        self.groups: dict[str, dict[str, str]] = dict(base.groups) if base else {}
        self.lines: dict[str, int] = dict(base.lines) if base else {}

    def add(self, group: str, fields: dict[str, str], where: Location | None = None) -> None:
        self.groups[group] = self.groups.get(group, {}) | fields
        if where and where.path == self.path:
            self.lines.setdefault(group, where.line)

    def place(self, group: str, stated: dict[str, Stated]) -> None:
        for field, given in stated.items():
            if given.where.path == self.path:
                self.lines[f"{group}.{field}"] = given.where.line

    def add_settings(
        self, settings: Mapping[str, Stated], defaults: Mapping[str, str]
    ) -> Iterator[Finding]:
        """Both are by `group.field`. A setting that would break the ini file gives a finding."""
        for key, given in settings.items():
            group, _, field = key.partition(".")
            if not (group and field) or "." in field or "=" in key:
                fault = f"the key {quoted(key)} is not group.field"
            elif field in self.groups.get(group, ()):
                fault = f"the key {quoted(key)} is already generated"
            elif "\n" in key + given.value:
                fault = f"the setting {quoted(key)} holds a line break"
            else:
                self.add(group, {field: given.value}, given.where)
                self.place(group, {field: given})
                continue
            yield SETTING.at(given.where, fault, subject=key)
        for key, value in defaults.items():
            if key not in settings:
                group, _, field = key.partition(".")
                self.add(group, {field: value})
