"""A kernel's file and all that it includes, as the compilations for one SoC may see them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from oppflow.checks.code_search import WORD, calls_in
from oppflow.checks.remembered import remembered
from oppflow.checks.source_file import SourceFiles, VisibleFile
from oppflow.core.findings import Location, quoted
from oppflow.cpp.lexer import split
from oppflow.cpp.preprocess.includes import find_include, included_names
from oppflow.cpp.preprocess.macros import Macros
from oppflow.cpp.rules import CPP_UNREADABLE
from oppflow.cpp.scan import KernelBuild

_DEFINE = re.compile(rb"#[ \t]*+define[ \t]++(\w++)")
_STEMS = ("TILING", "ASCENDC_TPL_")
"""Most words that checks look for contain one of these, which few files have."""
_TOOLKIT_HEADER = re.compile(r"kernel_operator(?:_\w+_intf)?\.h|kernel_tiling/|ascendc/host_api/")
_TOOLKIT_LIBRARIES = ("lib/", "adv_api/", "basic_api/", "simt_api/", "std", "math.h")


class IncludedFiles:
    """What a file reaches through its includes, whatever conditions surround them."""

    def __init__(self, source: SourceFiles, root: str) -> None:
        self.source, self.root = source, root
        self.contents: dict[str, bytes] = {}
        self.includes: dict[tuple[str, str | None], str] = {}
        """The included file, by the includer and the name as written."""
        self.is_whole = True
        """Whether every included file was found, apart from the toolkit's basic headers."""
        self._includers: dict[str, list[str]] = defaultdict(list)
        tree, waiting = source(root).tree, [root]
        for path in waiting:
            if path in self.contents:
                continue
            self.contents[path] = source(path).data
            for name in included_names(tree, path):
                # A copy or a test's stub of the toolkit defines the names that checks look for.
                if _TOOLKIT_HEADER.match(name):
                    continue
                if found := find_include(tree, path, name):
                    self.includes[path, name] = found
                    self._includers[found].append(path)
                    waiting.append(found)
                else:
                    self.is_whole &= name.startswith(_TOOLKIT_LIBRARIES)

    @cached_property
    def macros(self) -> dict[str, list[str]]:
        """The files that may define each macro."""
        found = defaultdict(list)
        for path, data in self.contents.items():
            for name in _DEFINE.findall(data):
                found[name.decode()].append(path)
        return dict(found)

    @remembered
    def holding(self, word: str) -> list[str]:
        """The files that have a word, if only in a comment."""
        stem = next((stem for stem in _STEMS if stem in word and stem != word), None)
        paths = self.holding(stem) if stem else self.contents
        wanted = word.encode()
        return [path for path in paths if wanted in self.contents[path]]

    def leading_to(self, paths: Iterable[str]) -> set[str]:
        """These files, and all that include one of them, however indirectly."""
        found, waiting = set(), list(paths)
        for path in waiting:
            if path not in found:
                found.add(path)
                waiting += self._includers[path]
        return found


class KernelText:
    def __init__(self, files: IncludedFiles, build: KernelBuild) -> None:
        self.files, self.build = files, build
        self._macros = Macros()

    @remembered
    def file(self, path: str) -> VisibleFile:
        return self.files.source(path).visible(self.build)

    def holding(self, word: str) -> dict[VisibleFile, bool]:
        """The included files that may hold a word, and whether every compilation includes each."""
        return self.among(*self.files.holding(word))

    @remembered
    def among(self, *paths: str) -> dict[VisibleFile, bool]:
        """Like `holding`, for given files."""
        reached = self._reached(self.files.leading_to(paths)) if paths else {}
        return {self.file(path): reached[path] for path in paths if path in reached}

    @remembered
    def calls(self, name: str) -> list[tuple[str, Location, bool]]:
        """The arguments and place of each call, and whether every compilation sees it."""
        return [
            (arguments, file.locate(offset), is_certain and not file.branches_at(offset))
            for file, is_certain in self.holding(name).items()
            for offset, arguments in _calls(file, name)
        ]

    def expand(self, code: str) -> str:
        """Raises `InputError` for a macro that has several definitions."""
        waiting = list(dict.fromkeys(WORD.findall(code)))
        for name in waiting:
            if name not in self._macros.defined and (definition := self.definition(name)):
                self._macros.define(definition)
                waiting += WORD.findall(definition)
        return " ".join(self._macros.expand(*split(code, 0), self.files.root)[0])

    def definition(self, name: str) -> str | None:
        """A macro's name and body. Raises `InputError` like `expand`."""
        if name not in self.files.macros:
            return None
        found = {
            " ".join(directive.text.split()): directive.location
            for file in self.among(*self.files.macros[name])
            for directive in file.defines.get(name, ())
        }
        if len(found) > 1:
            message = f"{quoted(name)} has several definitions"
            raise CPP_UNREADABLE.error(max(found.values()), message)
        return next(iter(found), None)

    def _reached(self, relevant: set[str]) -> dict[str, bool]:
        reached: dict[str, bool] = {}
        waiting = [(self.files.root, True)]
        for path, is_certain in waiting:
            if path in reached and reached[path] >= is_certain:
                continue
            reached[path] = is_certain
            for name, directive in self.file(path).includes:
                if (found := self.files.includes.get((path, name), "")) in relevant:
                    waiting.append((found, is_certain and not directive.branches))
        return reached


@remembered
def _calls(file: VisibleFile, name: str) -> list[tuple[int, str]]:
    return list(calls_in(file.code, name))
