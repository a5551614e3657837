"""What a project's build tells op_build."""

import posixpath
import re

from msgspec import Struct

from oppflow.core.tree import Tree

_COMMENT = re.compile(r"#.*")
_KINDS = re.compile(
    r"\bOPTYPE\s++((?:(?!OPTYPE\b|ACLNNTYPE\b)[^\s()]++\s++)++)"
    r"ACLNNTYPE((?:\s++(?:no_need_)?aclnn\w*+)++)"
)


class Switches(Struct, frozen=True):
    compute_units: tuple[str, ...] = ()
    """`--compute_unit`: every op gets exactly these SoCs, with presets where it has no config."""
    source_package: bool = True
    """`ENABLE_SOURCE_PACKAGE`."""


def aclnn_kind(tree: Tree, path: str) -> str | None:
    """The ACLNNTYPE in the CMakeLists.txt beside a definition or one folder up, if it is clear."""
    folder, name = posixpath.split(path)
    for candidate in (folder, posixpath.dirname(folder)):
        cmake = posixpath.join(candidate, "CMakeLists.txt")
        if tree.has(cmake) and (declared := _declared(tree.text(cmake))):
            # The build takes the files that are named after each OPTYPE.
            named = {kind for op, kind in declared if name.startswith(f"{op}_def")}
            kinds = named or {kind for _, kind in declared}
            return kinds.pop() if len(kinds) == 1 else None
    return None


def _declared(text: str) -> list[tuple[str, str]]:
    return [
        pair
        for ops, kinds in _KINDS.findall(_COMMENT.sub("", text).replace('"', " "))
        for pair in zip(ops.split(), kinds.split(), strict=False)
    ]
