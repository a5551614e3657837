"""Strict YAML that can say on which line each of its values stands.

Values are built from the parser's events. PyYAML's own composer overflows the C stack on deep
input, lets the last of two equal keys win, and puts no bound on what aliases expand to.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from msgspec import Struct

from oppflow.core.findings import InputError, Location, quoted
from oppflow.core.jsontext import MAX_DEPTH, Key
from oppflow.core.rules import LIMIT_EXCEEDED, Rule

# An alias counts as everything it stands for.
MAX_VALUES = 500_000
MAX_CHARACTERS = 16 << 20
MAX_NUMBER_LENGTH = 100

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("null", "bool", "int", "float")}
_SAFE_TAGS = {None, "!", _TAG + "str", _TAG + "seq", _TAG + "map", *_TYPED_TAGS}

_CAUSES = (
    (r"<<<<<<<|=======|>>>>>>>", "a merge conflict marker"),
    (r"[ -]*\t", "a tab in the indentation, where YAML allows only spaces"),
    (r"```", "a Markdown code fence"),
    (r"[ -]*(\w+:)?[\u00a0\u3000\u200b\ufeff]", "an invisible character that is not a plain space"),
    (r"[^:#]*：", 'a full-width colon, where YAML needs ": "'),
    (r"[ -]*\w+:[^\s:]", "a colon without a space after it"),
)


class _Node(Struct, gc=False):
    value: Any
    line: int
    """For a member of a mapping, the line of its key."""
    children: dict[Key, "_Node"] | None = None


class _Anchor(Struct):
    """A node that aliases can repeat, and what each repeat adds."""

    node: _Node
    values: int
    characters: int
    levels: int


class YamlDocument:
    """A parsed file. A fault is raised as an `InputError` of the rule `invalid`.

    `value` is None for an empty file. Keys and dates stay text. Other scalars are typed as PyYAML
    types them, so a bare `off` is False and `2.10` is the number 2.1.
    """

    def __init__(self, text: str, path: str, invalid: Rule) -> None:
        self.path = path
        try:
            self._root = _Builder(text, path, invalid).document()
        except yaml.YAMLError as error:
            # Newer libyaml has a limit of its own, which its look-ahead can reach before ours.
            if "maximum nesting depth" in str(error):
                raise LIMIT_EXCEEDED.error(Location(path, 1), _TOO_DEEP) from None
            line, cause = _explain(text, error)
            raise invalid.error(Location(path, line), f"not valid YAML: {cause}") from None
        self.value: Any = self._root.value

    def locate(self, *keys: Key) -> Location:
        """Where the value at this path stands; if it is absent, its nearest ancestor."""
        node = self._root
        for key in keys:
            if not node.children or key not in node.children:
                break
            node = node.children[key]
        return Location(self.path, node.line)


class _Builder:
    def __init__(self, text: str, path: str, invalid: Rule) -> None:
        self._path = path
        self._invalid = invalid
        self._loader: Any = _Loader(text)
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> _Node:
        root = _Node(None, 1)
        for event in self._events_until(yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(self._loader.get_event(), 0)
                if root.value is None:
                    root = node
                elif node.value is not None:
                    message = "a second document starts here, but the file may hold only one"
                    raise self._fault(_line(event), message, 'remove the "---" line')
        return root

    def _events_until(self, end: type) -> Iterator[Any]:
        while type(event := self._loader.get_event()) is not end:
            yield event

    def _node(self, event: Any, depth: int) -> _Node:
        line = _line(event)
        if type(event) is yaml.AliasEvent:
            return self._alias(str(event.anchor), line, depth)
        if event.tag not in _SAFE_TAGS:
            tag = quoted(event.tag.replace(_TAG, "!!"))
            raise self._fault(line, f"the tag {tag} is not supported", "quote the value")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        if type(event) is yaml.ScalarEvent:
            self._count(line, 1, len(event.value), depth)
            node = _Node(self._scalar(event, line), line)
        else:
            self._count(line, 1, 0, depth + 1)
            build = self._mapping if type(event) is yaml.MappingStartEvent else self._sequence
            node = build(line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(
                node, self._values - values, self._characters - characters, self._deepest - depth
            )
        self._deepest = max(self._deepest, deepest)
        return node

    def _alias(self, name: str, line: int, depth: int) -> _Node:
        anchor = self._anchors.get(name)
        if anchor is None:
            message = f"the alias {quoted('*' + name)} names no finished anchor above it"
            raise self._fault(line, message, 'define the anchor first, or quote a text with "*"')
        self._count(line, anchor.values, anchor.characters, depth + anchor.levels)
        return _Node(anchor.node.value, line, anchor.node.children)

    def _scalar(self, event: Any, line: int) -> Any:
        tag, text = event.tag, event.value
        if tag in (None, "!") and len(text) <= MAX_NUMBER_LENGTH:
            tag = self._loader.resolve(yaml.ScalarNode, text, event.implicit)
        if tag not in _TYPED_TAGS:
            return text
        try:
            if len(text) > MAX_NUMBER_LENGTH:
                raise ValueError(text)
            return self._loader.yaml_constructors[tag](self._loader, yaml.ScalarNode(tag, text))
        except (ValueError, LookupError):
            message = f"{quoted(text)} is not a valid {tag.removeprefix(_TAG)}"
            raise self._fault(line, message, "quote it, if it is text") from None

    def _sequence(self, line: int, depth: int) -> _Node:
        items = [self._node(event, depth) for event in self._events_until(yaml.SequenceEndEvent)]
        return _Node([item.value for item in items], line, dict(enumerate(items)))

    def _mapping(self, line: int, depth: int) -> _Node:
        members: dict[Key, _Node] = {}
        for event in self._events_until(yaml.MappingEndEvent):
            key = self._node(event, depth)
            if key.children is not None:
                raise self._fault(key.line, "a key must be text", 'quote a text with "{" or "["')
            name = event.value if type(event) is yaml.ScalarEvent else str(key.value)
            if name in members:
                finding = self._invalid.at(
                    Location(self._path, key.line),
                    f"the key {quoted(name)} is repeated",
                    see=Location(self._path, members[name].line),
                    help='remove one of the two, or add the "-" that starts a new entry',
                )
                raise InputError(finding)
            members[name] = self._node(self._loader.get_event(), depth)
            members[name].line = key.line
        if "<<" in members:
            members = self._inherited(members.pop("<<")) | members
        return _Node({name: member.value for name, member in members.items()}, line, members)

    def _inherited(self, merge: _Node) -> dict[Key, _Node]:
        """The members that a merge key brings in. Of several mappings, the first wins."""
        members: dict[Key, _Node] = {}
        sources = (merge.children or {}).values() if isinstance(merge.value, list) else [merge]
        for source in reversed(list(sources)):
            if not isinstance(source.value, dict):
                raise self._fault(merge.line, '"<<" needs a mapping, or a list of mappings')
            members |= source.children or {}
        return members

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self._deepest:
            self._deepest = depth
        if depth > MAX_DEPTH:
            message = _TOO_DEEP
        elif self._values > MAX_VALUES:
            message = f"expands to more than the limit of {MAX_VALUES:,} values"
        elif self._characters > MAX_CHARACTERS:
            message = f"expands to more than the limit of {MAX_CHARACTERS:,} characters"
        else:
            return
        raise LIMIT_EXCEEDED.error(Location(self._path, line), message)

    def _fault(self, line: int, message: str, help: str = "") -> InputError:
        return self._invalid.error(Location(self._path, line), message, help=help)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _explain(text: str, error: Any) -> tuple[int, str]:
    """The line of a syntax error, and its cause in a user's words."""
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        return line, f"the control character U+{error.character:04X}"
    lines = text.rstrip().split("\n")
    marks = filter(None, (error.problem_mark, error.context_mark))
    numbers = [min(mark.line + 1, len(lines)) for mark in marks]
    # A line that lacks its ": " reads as text, and the parser only trips on the next.
    for number in filter(None, (*numbers, numbers[0] - 1)):
        for pattern, cause in _CAUSES:
            if re.match(pattern, lines[number - 1]):
                return number, cause
    # The scanner's context is the start of the token that it could not finish.
    number = numbers[-1] if isinstance(error, yaml.scanner.ScannerError) else numbers[0]
    return number, " ".join(filter(None, (error.problem, error.context)))
