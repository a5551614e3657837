"""Reads a native or plugin file, and checks its form."""

from typing import Any

from oppflow.core.findings import Finding, InputError, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.yamltext import YamlDocument
from oppflow.registry.model import (
    CUSTOM_SECTIONS,
    IMPLEMENTED_SECTIONS,
    LISTED_SECTIONS,
    RegistryFile,
    TorchFunction,
)
from oppflow.registry.signature import has_out_argument

INVALID_YAML = Rule(
    "registry-invalid-yaml",
    Severity.ERROR,
    finds="A torch registry file that is not valid YAML, or that repeats a key.",
    why="Of two equal keys PyYAML keeps the last, so a function or a whole section would vanish.",
    fix="correct the YAML",
    fatal=True,
)
MALFORMED = Rule(
    "registry-malformed",
    Severity.ERROR,
    finds="An empty torch registry file, or a section, entry or signature of the wrong form.",
    why="The function could not be registered, or would get the wrong C++ name.",
    fix='make each section a list of names, or of mappings with "func: name(arguments) -> results"',
    fatal=True,
)

_LISTS = {"supported", *IMPLEMENTED_SECTIONS, *LISTED_SECTIONS, *CUSTOM_SECTIONS}
# A plugin's C++ names come from the signatures in these. Elsewhere a name is enough.
_WRAPPED = {"official", "autograd", *CUSTOM_SECTIONS}


def read_registry_file(
    text: str, path: str, *, is_plugin: bool
) -> tuple[RegistryFile, list[Finding]]:
    """The entries that could be read. Raises `InputError` when the file has none to offer."""
    document = YamlDocument(text, path, INVALID_YAML)
    if not document.value:
        raise MALFORMED.error(Location(path, 1), "the file is empty")
    if not isinstance(document.value, dict):
        raise MALFORMED.error(document.locate(), "the file must map section names to lists")
    file = RegistryFile({}, {}, {name: document.locate(name) for name in document.value})
    findings = []
    for name, section in document.value.items():
        if name == "all_version" or not isinstance(section, list):
            if name in _LISTS and section is not None:
                message = f"the section {quoted(name)} must be a list"
                findings.append(MALFORMED.at(file.locations[name], message, subject=name))
            else:
                file.others[name] = section
            continue
        entries = file.sections[name] = []
        for index, value in enumerate(section):
            location = document.locate(name, index)
            try:
                entries.append(_entry(value, location, is_plugin and name in _WRAPPED))
            except InputError as error:
                findings.append(error.finding)
    return file, findings


def _entry(value: Any, location: Location, needs_signature: bool) -> TorchFunction:
    if isinstance(value, str) and value:
        return TorchFunction(value, value, location)
    func = value.get("func") if isinstance(value, dict) else None
    if not func or not isinstance(func, str):
        raise MALFORMED.error(
            location, 'an entry must be a name, or a mapping whose "func" is text'
        )
    name, parenthesis, _ = func.partition("(")
    try:
        has_out = has_out_argument(func) if parenthesis or needs_signature else False
    except ValueError as error:
        message = f"the signature of {quoted(name)} is malformed: {error}"
        raise MALFORMED.error(location, message, subject=name) from None
    match value:
        case {"gen_opapi": {"exec": str(call)}}:
            return TorchFunction(name, value, location, has_out, call.partition(",")[0].strip())
    return TorchFunction(name, value, location, has_out)
