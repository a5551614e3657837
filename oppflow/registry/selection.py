"""Reduces a plugin file that covers many torch versions to one of them."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from oppflow.core.findings import Finding, Severity, did_you_mean, quoted, subject_of
from oppflow.core.rules import Rule
from oppflow.registry.model import (
    IMPLEMENTED_SECTIONS,
    LISTED_SECTIONS,
    RegistryFile,
    TorchFunction,
)

BAD_VERSION = Rule(
    "registry-bad-version",
    Severity.ERROR,
    finds="A torch version that the plugin file does not list, or a malformed set of versions.",
    why="There is no telling which functions belong to the version being built.",
    fix='write "all_version", "[first, last]" or "v2.1, v2.2", with versions from all_version',
    fatal=True,
)
NEVER_SELECTED = Rule(
    "registry-never-selected",
    Severity.WARNING,
    finds="A section, entry or version in the plugin file that no torch version can select.",
    why="It is left out of every merged file, which is usually the work of a typo.",
    fix="correct the spelling, or remove it",
)

_SELECTING = ("acl_op", "op_api", "sparse")
_NAMESPACES = ("acl_op", "op_api", "dvm")
_FLAGS = {"sparse": "op_api", "exposed": True, "internal_format_opapi": True}
_VERSIONED = (*_NAMESPACES, *_FLAGS)


def select(plugin: RegistryFile, release: tuple[int, int]) -> tuple[RegistryFile, list[Finding]]:
    """The plugin file as one release sees it. Raises `InputError` if it does not cover that."""
    if "all_version" not in plugin.others:
        return plugin, []
    selector = _Selector(plugin, "v{}.{}".format(*release))
    sections = {
        name: list(selector.implemented(plugin.entries(name)))
        for name in IMPLEMENTED_SECTIONS
        if name in plugin.locations and (name != "quant" or release > (2, 1))
    }
    if release < (2, 1):
        sections |= {name: list(selector.listed(plugin.entries(name))) for name in LISTED_SECTIONS}
    known = (*IMPLEMENTED_SECTIONS, *LISTED_SECTIONS)
    ignored = [
        NEVER_SELECTED.at(
            plugin.locations[name],
            f"the section {quoted(name)} is not one that is selected",
            subject=name,
            help=did_you_mean(name, known),
        )
        for name, entries in plugin.sections.items()
        if entries and name not in known
    ]
    return RegistryFile(sections, {}, plugin.locations), selector.findings + ignored


class _Selector:
    def __init__(self, plugin: RegistryFile, version: str) -> None:
        versions, where = plugin.others["all_version"], plugin.locations["all_version"]
        if not (versions and isinstance(versions, list) and {*map(type, versions)} == {str}):
            message = "all_version must be a list of versions"
            raise BAD_VERSION.error(where, message, help="write it as [v2.1, v2.2]")
        if version not in versions:
            raise BAD_VERSION.error(
                where,
                f"torch {version} is not in all_version: {quoted(', '.join(versions), 200)}",
                help="name one of those versions, or use a plugin file that has this one",
            )
        self._version = version
        self._positions = {name: position for position, name in enumerate(versions)}
        self.findings: list[Finding] = []

    def implemented(self, entries: list[TorchFunction]) -> Iterator[TorchFunction]:
        for entry in entries:
            fields = entry.fields
            if fields.keys().isdisjoint(_SELECTING):
                message = f"{quoted(entry.name)} has none of acl_op, op_api and sparse"
                self.findings.append(NEVER_SELECTED.at(entry.location, message, subject=entry.name))
            held = [key for key in _VERSIONED if self._holds(entry, key)]
            if not any(key in held for key in _SELECTING):
                continue
            kept = {k: v for k, v in fields.items() if k not in _VERSIONED and k != "gen_opapi"}
            if "acl_op" in fields or "op_api" in fields:
                kept["impl_ns"] = ", ".join(key for key in _NAMESPACES if key in held)
            yield replace(entry, value=kept | {k: v for k, v in _FLAGS.items() if k in held})

    def listed(self, entries: list[TorchFunction]) -> Iterator[TorchFunction]:
        return (replace(e, value=e.fields["func"]) for e in entries if self._holds(e, "version"))

    def _holds(self, entry: TorchFunction, key: str) -> bool:
        versions: Any = entry.fields.get(key)
        if versions is None or versions == "all_version":
            return versions is not None
        label, subject = f"{key} of {quoted(entry.name)}", subject_of(entry.name, key)
        match versions:
            case str():
                names = [name for name in map(str.strip, versions.split(",")) if name]
                if unknown := next((name for name in names if name not in self._positions), None):
                    message = f"{label} names {quoted(unknown)}, which is not in all_version"
                    self.findings.append(
                        NEVER_SELECTED.at(entry.location, message, subject=subject)
                    )
                return self._version in names
            case [str(first), str(last)]:
                start = self._positions.get(first)
                end = len(self._positions) if last == "newest" else self._positions.get(last)
                if start is not None and end is not None and start <= end:
                    return start <= self._positions[self._version] <= end
                fault = f"runs from {quoted(first)} to {quoted(last)}, not a span of all_version"
            case _:
                fault = f"is {quoted(versions)}, which is not a set of versions"
        self.findings.append(BAD_VERSION.at(entry.location, f"{label} {fault}", subject=subject))
        return False
