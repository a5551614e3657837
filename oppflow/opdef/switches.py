"""What a project's build tells op_build."""

import posixpath
import re
from itertools import chain, repeat

from msgspec import Struct

from oppflow.core.tree import Tree

_COMMENT = re.compile(r"#.*")
_KINDS = re.compile(r"ACLNNTYPE((?>(?:\s++(?:no_need_)?aclnn\w*+)+))")
_OPS = re.compile(r"OPTYPE((?>(?:\s++[a-z0-9_]++)+))")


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
    """Each kind, after its OPTYPE if the same command names one."""
    pairs: list[tuple[str, str]] = []
    commands = _COMMENT.sub("", text).replace('"', " ").split(")") if "ACLNNTYPE" in text else []
    for command in commands:
        if kinds := _KINDS.search(command):
            ops = _OPS.search(command)
            pairs += zip(
                chain(ops[1].split() if ops else (), repeat("")), kinds[1].split(), strict=False
            )
    return pairs
