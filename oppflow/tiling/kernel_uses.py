"""What a kernel says about its tiling data.

A kernel is compiled once for each dtype and tiling key, with macros that only the build knows. So
no branch is ruled out here unless the SoC and the macros that are known rule it out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Location
from oppflow.core.patterns import STRING_BODY
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.socs import Soc
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.cpp.preprocess.conditions import TESTS
from oppflow.cpp.preprocess.includes import find_include, include_graph, included_name
from oppflow.cpp.scan import (
    MAX_KERNEL_CONDITIONS,
    Branch,
    KernelBuild,
    branched_passages,
    undecided,
)
from oppflow.ops.compiler_flags import kernel_defines
from oppflow.ops.tiling_words import (
    BROADCAST_SCHEDULER,
    REGISTER_DEFAULT,
    REGISTER_NONE,
    may_choose_struct,
)

MAX_KERNEL_MENTIONS = 2_000


class Use(Enum):
    DEFAULT = REGISTER_DEFAULT
    NO_DEFAULT = REGISTER_NONE
    READ = "GET_TILING_DATA"
    NAMED_READ = "GET_TILING_DATA_WITH_STRUCT"
    INCLUDE = "#include"

    @property
    def chooses(self) -> bool:
        """Whether it takes the choice of struct away from the host's registrations."""
        return self is Use.DEFAULT or self is Use.NO_DEFAULT


_KINDS = {
    **{kind.value: kind for kind in Use},
    BROADCAST_SCHEDULER: Use.NO_DEFAULT,
    "GET_TILING_DATA_PTR_WITH_STRUCT": Use.NAMED_READ,
    "GET_TILING_DATA_MEMBER": Use.NAMED_READ,
}
_MENTION = re.compile(
    r"""(REGISTER_TILING_DEFAULT|REGISTER_NONE_TILING|GET_TILING_DATA\w*+|BroadcastSch)\b
        (?:\s*+\(\s*+((?>(?:[\w:<>\s*+-]|\([\w\s*+-]*+\)){1,300}))[,)])?
      | """
    + f'"{STRING_BODY}"?',
    re.VERBOSE,
)
_DECLARED = re.compile(
    rb"(?:struct|class|using|typename|define|typedef [\w:<>, ]{1,200} |\})"
    rb"\s*+(?:alignas\(\w++\)\s*+|__attribute__\(\([\w(), ]{1,80}\)\)\s*+)?(\w+)"
)
_REDEFINED = re.compile(
    rb"#[ \t]*+(?:ifndef[ \t]++(\w++)\s*+#[ \t]*+)?(?:define|undef)[ \t]++(\w++)"
)
_MACRO_HEAD = re.compile(r"\w*+(?:\(([^()]*+)\))?")


class Mention(Struct, frozen=True, gc=False):
    kind: Use
    subject: str
    """The struct, or "" if that cannot be told; for an include, the file's name."""
    location: Location
    branches: tuple[Branch, ...]

    def excludes(self, other: "Mention") -> bool:
        """Whether no compilation sees both."""
        for ours, theirs in zip(self.branches, other.branches, strict=False):
            if ours != theirs:
                return ours.start == theirs.start
        return False

    def may_escape(self, choices: list["Mention"]) -> bool:
        """Whether some compilation may see this and none of `choices`."""
        given = {branch.conditions for branch in self.branches}
        return not _is_certain(
            [
                tuple(branch for branch in choice.branches if branch.conditions not in given)
                for choice in choices
                if len(choice.branches) <= MAX_KERNEL_CONDITIONS and not self.excludes(choice)
            ]
        )


def _is_certain(ways: list[tuple[Branch, ...]]) -> bool:
    """Whether every compilation takes all the branches of one of these ways."""
    if () in ways:
        return True
    arms: dict[Branch, list[tuple[Branch, ...]]] = defaultdict(list)
    for way in ways:
        arms[way[0]].append(way[1:])
    covered = {arm for arm, rest in arms.items() if _is_certain(rest)}
    return any(
        all(Branch(arm.start, arm.conditions[:n]) in covered for n in range(1, len(arm.conditions)))
        for arm in covered
        if arm.conditions[-1] == TESTS["else"]
    )


class KernelUses:
    """One entry file and what it includes."""

    def __init__(self, tree: Tree, entry: str) -> None:
        self._tree, self._entry = tree, entry
        self._builds: dict[Soc | None, KernelBuild] = {}
        self._scanned: dict[str, list[Mention]] = {}

    def mentions(self, soc: Soc | None, *, follow: bool) -> list[Mention]:
        """What a build for `soc` may see. Only the branches left undecided are kept on each."""
        found = []
        by_file: dict[str, list[Mention]] = {}
        seen = set()
        waiting: list[tuple[str, tuple[Branch, ...]]] = [(self._entry, ())]
        for path, outer in waiting:
            if path not in by_file:
                by_file[path] = self._in_file(path, soc, follow)
            for mention in by_file[path]:
                branches = outer + mention.branches
                # A file counts once for each branch of the entry file that leads to it.
                visit = mention.subject, tuple(b for b in branches if b.start.path == self._entry)
                if mention.kind is not Use.INCLUDE:
                    found.append(replace(mention, branches=branches))
                elif visit not in seen:
                    seen.add(visit)
                    waiting.append((mention.subject, branches))
                if len(found) + len(waiting) > MAX_KERNEL_MENTIONS:
                    message = f"tiling data is mentioned more than {MAX_KERNEL_MENTIONS:,} times"
                    raise LIMIT_EXCEEDED.error(mention.location, message)
        return found

    def build(self, soc: Soc | None) -> KernelBuild:
        """A macro that the kernel's own files define or undefine is not known."""
        if soc not in self._builds:
            defines = kernel_defines(self._tree, self._entry, soc).items()
            known = tuple((name, text) for name, text in defines if name not in self._redefined)
            self._builds[soc] = KernelBuild(soc, known)
        return self._builds[soc]

    @cached_property
    def _redefined(self) -> set[str]:
        """The macros that the kernel defines or undefines, except defaults under `#ifndef`."""
        found = (_REDEFINED.findall(searchable(self._tree.read(path))) for path in self._graph)
        unset = {name for name, value in self._tree.defines.items() if value is None}
        return {
            name.decode()
            for matches in found
            for tested, name in matches
            if tested != name or name.decode() in unset
        }

    def _in_file(self, path: str, soc: Soc | None, follow: bool) -> list[Mention]:
        """Without repeats, and with the path of each include that is worth following."""
        if path not in self._scanned:
            self._scanned[path] = list(_scan(self._tree.text(path), path))
        found: dict[object, Mention] = {}
        for mention in self._scanned[path]:
            subject = mention.subject
            if mention.kind is Use.INCLUDE:
                subject = (follow and find_include(self._tree, path, subject)) or ""
                if not subject or subject not in self._relevant:
                    continue
            branches = mention.branches and undecided(mention.branches, self.build(soc))
            if branches is not None:
                first = Mention(mention.kind, subject, mention.location, branches)
                found.setdefault((mention.kind, subject, branches), first)
        return list(found.values())

    @cached_property
    def types(self) -> set[str]:
        """Every name that could be a type or macro of the kernel's own."""
        contents = (searchable(self._tree.read(path)) for path in self._graph)
        return {name.decode() for data in contents for name in _DECLARED.findall(data)}

    @cached_property
    def _graph(self) -> dict[str, list[str]]:
        return include_graph(self._tree, self._entry)

    @cached_property
    def _relevant(self) -> set[str]:
        """The files that mention tiling data, and those that lead to them."""
        includers = defaultdict(list)
        for path, included in self._graph.items():
            for other in included:
                includers[other].append(path)
        contents = ((path, searchable(self._tree.read(path))) for path in self._graph)
        waiting = [
            p for p, data in contents if b"GET_TILING_DATA" in data or may_choose_struct(data)
        ]
        worth = set()
        while waiting:
            if (path := waiting.pop()) not in worth:
                worth.add(path)
                waiting += includers[path]
        return worth - {self._entry}


def _scan(text: str, path: str) -> Iterator[Mention]:
    for part, branches in branched_passages(text, path):
        where = Location(path, part.line)
        if not part.is_directive:
            yield from _in_code(part.text, where, branches, ())
            continue
        keyword, rest = part.command()
        if keyword == "include" and (name := included_name(part.text)):
            yield Mention(Use.INCLUDE, name, where, branches)
        elif keyword == "define" and (head := _MACRO_HEAD.match(rest)):
            parameters = tuple(map(str.strip, (head[1] or "").split(",")))
            yield from _in_code(rest[head.end() :], where, branches, parameters)


def _in_code(
    code: str, start: Location, branches: tuple[Branch, ...], parameters: tuple[str, ...]
) -> Iterator[Mention]:
    """The first of each sort of mention. `parameters` are those of the macro around the code."""
    if "_TILING" not in code and BROADCAST_SCHEDULER not in code:
        return
    seen = set()
    line, counted = start.line, 0
    for match in _MENTION.finditer(code):
        kind = _KINDS.get(match[1])
        subject = " ".join((match[2] or "").split())
        if kind in (Use.READ, Use.NO_DEFAULT) or subject in parameters:
            subject = ""
        is_word = not code[match.start() - 1 : match.start()].isidentifier()
        if kind and is_word and (kind, subject) not in seen:
            seen.add((kind, subject))
            line += code.count("\n", counted, match.start())
            counted = match.start()
            yield Mention(kind, subject, Location(start.path, line), branches)
