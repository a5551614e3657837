"""The C++ files of an op's `op_host/` and `op_graph/`."""

from oppflow.checks.base import CheckedOp
from oppflow.checks.remembered import remembered
from oppflow.checks.source_file import VisibleFile
from oppflow.cpp.preprocess.includes import included_by
from oppflow.cpp.scan import KernelBuild
from oppflow.ops.layout import Role, is_cpp

_TEST_MACROS = dict.fromkeys(("ASCENDC_OP_TEST",))


class HostCode:
    """A reader. It lexes a file only when a check asks for that file."""

    def __init__(self, op: CheckedOp) -> None:
        self._tree, self._source = op.tree, op.source
        self._build = KernelBuild(None, tuple({**_TEST_MACROS, **op.tree.defines}.items()))
        paths = filter(is_cpp, [*op.files(Role.HOST), *op.files(Role.PROTO)])
        self.contents = {path: op.source(path).data for path in paths}

    @remembered
    def file(self, path: str) -> VisibleFile:
        """Any file as this op's host build sees it."""
        return self._source(path).visible(self._build)

    @remembered
    def headers(self, path: str) -> list[str]:
        """The op's own files that a file reaches through its includes."""
        reached = [path]
        for each in reached:
            reached += [one for one in self._included(each) if one not in reached]
        return reached[1:]

    def holding(self, word: str) -> list[VisibleFile]:
        """The files that have a word, if only in a comment."""
        return list(map(self.file, self.containing(word)))

    def containing(self, word: str) -> dict[str, bytes]:
        """Like `holding`, but gives the bytes by path, and lexes nothing."""
        wanted = word.encode()
        return {path: data for path, data in self.contents.items() if wanted in data}

    @remembered
    def _included(self, path: str) -> list[str]:
        found = dict.fromkeys(included_by(self._tree, path))
        return [each for each in found if each in self.contents]
