"""Whether CMake declares the other op folders whose code an op needs."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from oppflow.checks.base import CheckedOp, NotChecked, check
from oppflow.checks.host_code import HostCode
from oppflow.checks.kernel import kernels
from oppflow.checks.linkage import defined_functions, linked_names
from oppflow.checks.source_file import VisibleFile
from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.cpp.lexer import code_only
from oppflow.cpp.preprocess.includes import candidates
from oppflow.ops.build_functions import FUNCTIONS_FILE, build_function
from oppflow.ops.cmake import DEPENDENT_OPS, MODULE_SOURCES, TARGET_SOURCES
from oppflow.ops.dependencies import COMMON, Borrowed, dependency_name
from oppflow.ops.layout import Role, folder_name, folder_of, is_cpp, is_source_file, role_of

DEPENDENCY_UNDECLARED = Rule(
    "dependency-undeclared",
    Severity.WARNING,
    finds="An op whose kernel includes a file of another op's kernel, or whose host code uses a "
    "function of another op's folder, while its `DEPENDENCIES` do not reach that folder.",
    why="A build of all ops works, but a build of this op alone lacks those sources.",
    fix="add the folder's name to DEPENDENCIES",
)

_HOST_ROLES = (Role.HOST, Role.API, Role.PROTO)
_FREE_WORD = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")


@check
def dependencies(op: CheckedOp) -> Iterator[Finding | NotChecked]:
    borrowed, folder = op.facts.borrowed, op.facts.op.folder or ""
    is_helper = not op.type and folder_name(folder).endswith((COMMON, "utils"))
    if not borrowed or is_helper:
        return
    needs: dict[str, tuple[Location, str]] = {}
    host = _HostNeeds(op, borrowed)
    for lender, where, what in (*_kernel_needs(op, borrowed), *host):
        needs.setdefault(dependency_name(lender), (where, what))
    if not host.is_certain:
        reason = f"without {FUNCTIONS_FILE}, it is not known which op_api/ files are always built"
        yield NotChecked(DEPENDENCY_UNDECLARED.name, reason)
    if not needs:
        return
    call = op.facts.cmake.called(*MODULE_SOURCES)[0]
    function = build_function(op.tree, folder, call.name)
    if function and not (
        function.mentions("DEPENDENCIES") or build_function(op.tree, folder, DEPENDENT_OPS)
    ):
        yield NotChecked(DEPENDENCY_UNDECLARED.name, f"{call.name} takes no DEPENDENCIES")
    elif not borrowed.is_certain:
        yield NotChecked(DEPENDENCY_UNDECLARED.name, "not all DEPENDENCIES can be read")
    else:
        message = "; ".join(f"{what} of {quoted(name)}" for name, (_, what) in needs.items())
        yield DEPENDENCY_UNDECLARED.at(
            call.locate("DEPENDENCIES"),
            f"{message}, which DEPENDENCIES do not reach",
            parts=needs,
            see=next(iter(needs.values()))[0],
            help=f"add {' and '.join(map(quoted, needs))} to the op's dependencies",
        )


def _kernel_needs(op: CheckedOp, borrowed: Borrowed) -> Iterator[tuple[str, Location, str]]:
    """Kernels are compiled from copies of the built folders, so an unused include fails too."""
    paths = [path for path in borrowed.includes if role_of(path) is Role.KERNEL]
    for kernel in op.read(kernels) if paths else ():
        wanted = [
            path
            for path in paths
            for name in borrowed.includes[path]
            if _lends_kernel(borrowed, name, kernel.text.files.includes.get((path, name), ""))
        ]
        for file in kernel.text.among(*wanted):
            for name, directive in file.includes:
                found = kernel.text.files.includes.get((file.path, name), "")
                if _lends_kernel(borrowed, name, found):
                    what = f"the kernel includes {quoted(posixpath.basename(found))}"
                    yield folder_of(found), directive.location, what


def _lends_kernel(borrowed: Borrowed, name: str, found: str) -> bool:
    folder = folder_of(found)
    # A name that does not hold the folder's may well mean a header of the toolkit.
    is_named = folder_name(folder) in set(name.split("/")) - {COMMON}
    return is_named and folder in borrowed.lenders and role_of(found) is Role.KERNEL


class _HostNeeds:
    """Host code finds any header, but links only with the folders that are built."""

    def __init__(self, op: CheckedOp, borrowed: Borrowed) -> None:
        self._op, self._borrowed = op, borrowed
        self.is_certain = True

    def __iter__(self) -> Iterator[tuple[str, Location, str]]:
        for path, names in self._borrowed.includes.items():
            for name in names if role_of(path) in _HOST_ROLES else ():
                if not (header := self._header(path, name)):
                    continue
                lines = [at.location for each, at in self._file(path).includes if each == name]
                if lines and (used := min(self._used(header), default=None)):
                    yield folder_of(header), lines[0], f"host code uses {quoted(used)}"

    def _header(self, includer: str, name: str) -> str | None:
        """The included header, if its source is left out of the op's build."""
        tree = self._op.tree
        found = candidates(tree, includer, name)
        if not found or any(folder_of(path) not in self._borrowed.lenders for path in found):
            return None
        header, source = found[0], _source_of(found[0])
        is_linked = role_of(header) in _HOST_ROLES and not is_source_file(header)
        return header if is_linked and tree.has(source) and not self._is_built(source) else None

    def _is_built(self, source: str) -> bool:
        """Whether the op's build compiles a source in spite of the missing dependency."""
        op, name = self._op, posixpath.basename(source)
        listed = (word for call in op.facts.cmake.called(TARGET_SOURCES) for word in call.arguments)
        included = (each for names in self._borrowed.includes.values() for each in names)
        if any(posixpath.basename(word) == name for word in (*listed, *included)):
            return True
        if role_of(source) is not Role.API or name.startswith("aclnn_"):
            return False
        self.is_certain &= self._builds_every_api is not None
        return self._builds_every_api is not False

    @cached_property
    def _builds_every_api(self) -> bool | None:
        """Some projects always build the `op_api/` files that are not named `aclnn_*`."""
        folder = self._op.facts.op.folder or ""
        found = [f for name in MODULE_SOURCES if (f := build_function(self._op.tree, folder, name))]
        return any(function.mentions("OPAPI_L0_SRCS") for function in found) if found else None

    def _used(self, header: str) -> set[str]:
        """The names that the op uses, and that only the header's source defines."""
        names = linked_names(self._code(header), self._code(_source_of(header)))
        used, own = set(), set()
        for path, data in self._contents.items():
            if any(name.encode() in data for name in names):
                code = self._code(path)
                used |= names.intersection(_FREE_WORD.findall(code))
                own |= {name for _, name, _ in defined_functions(code)}
        return used - own

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        paths = [path for role in _HOST_ROLES for path in self._op.files(role) if is_cpp(path)]
        return {path: self._op.source(path).data for path in paths}

    def _file(self, path: str) -> VisibleFile:
        return self._op.read(HostCode).file(path)

    def _code(self, path: str) -> str:
        return code_only(self._file(path).code)


def _source_of(header: str) -> str:
    return f"{posixpath.splitext(header)[0]}.cpp"
