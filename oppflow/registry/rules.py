"""Contradictions within a plugin file, once a version is selected."""

from collections.abc import Iterator

from oppflow.core.findings import Finding, Severity, quoted, subject_of
from oppflow.core.rules import Rule
from oppflow.registry.model import LISTED_SECTIONS, RegistryFile, TorchFunction

DUPLICATE = Rule(
    "registry-duplicate-function",
    Severity.WARNING,
    finds="A function that one section of the plugin file holds twice for the selected version.",
    why="Unless the two entries are equal, both reach the merged file.",
    fix="remove one entry, or give the two different versions",
)
IMPLEMENTED_AND_LISTED = Rule(
    "registry-implemented-and-listed",
    Severity.WARNING,
    finds="A function in `official` that is also in `tocpu` or `unsupported`.",
    why="The merged file then says both that the NPU runs it and that it does not.",
    fix="take this version out of one of the two entries",
)


def contradictions(plugin: RegistryFile) -> Iterator[Finding]:
    for section, entries in plugin.sections.items():
        seen: dict[str, TorchFunction] = {}
        for entry in entries:
            first = seen.setdefault(entry.name, entry)
            if first is not entry:
                message = f"{quoted(entry.name)} is in {quoted(section)} twice"
                subject = subject_of(section, entry.name)
                yield DUPLICATE.at(entry.location, message, subject=subject, see=first.location)

    official = {entry.name: entry.location for entry in plugin.entries("official")}
    for section in LISTED_SECTIONS:
        for entry in plugin.entries(section):
            if entry.name in official:
                message = f'{quoted(entry.name)} is in "{section}" and also in "official"'
                subject, see = subject_of(section, entry.name), official[entry.name]
                yield IMPLEMENTED_AND_LISTED.at(entry.location, message, subject=subject, see=see)
