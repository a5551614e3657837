"""Where binary configs and key inis lie: `<op>/op_host/config/<soc>/<op>_binary.json`."""

import re
from collections.abc import Iterator

from msgspec import Struct

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.names import snake_case
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc, soc_of
from oppflow.ops.layout import config_place, op_folder, parent_of

CONFIG_SUFFIX = "_binary.json"
KEY_INI_SUFFIX = "_simplified_key.ini"
_ENDING = re.compile(r"(?:_binary|_simplified_key)?\.(?:json|ini)$", re.IGNORECASE)

MISPLACED = Rule(
    "config-misplaced",
    Severity.WARNING,
    finds="A binary config or key ini outside `op_host/config/<soc>/`.",
    why="The build looks for it there, and otherwise derives the kernels from the definition.",
    fix="move it to op_host/config/<soc>/",
)
MISSING_SUFFIX = Rule(
    "config-missing-suffix",
    Severity.WARNING,
    finds="A binary config or key ini whose name does not end in `_binary.json` or "
    "`_simplified_key.ini`.",
    why="The build does not find it, so editing it changes nothing.",
    fix="rename it, or delete it",
)
NAME_MISMATCH = Rule(
    "config-name-mismatch",
    Severity.WARNING,
    finds="A binary config that is not named after its op's folder.",
    why="CMake looks for it by the name of the folder, and otherwise derives the kernels from the "
    "definition.",
    fix="name it after the op's folder, or delete it if a config of that name is there",
)
ORPHAN = Rule(
    "key-ini-orphan",
    Severity.INFO,
    finds="A key ini with no `*_binary.json` beside it.",
    why="The binary config may have been lost; the kernels are then derived from the definition.",
    fix="add the binary config, or delete the ini if it only sets the usual mode 0",
)


class Place(Struct, frozen=True, array_like=True):
    """A binary config or key ini, and what its path says about it."""

    path: str
    soc: Soc | None
    op_name: str | None
    """The name of the op's folder; None when the file is not where it belongs."""

    @classmethod
    def of(cls, root: str, path: str) -> "Place":
        """`root` counts too, because it may be the op's folder or lie inside it."""
        if place := config_place(f"{root}/{path}"):
            op_name, soc = place
            return cls(path, soc, op_name)
        return cls(path, soc_of("", f"{root}/{path}".split("/")[-2:-1]), None)

    @property
    def folder(self) -> str:
        """With its final slash, or empty."""
        return parent_of(self.path)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return _ENDING.sub("", self.name)

    def partner(self, suffix: str) -> str:
        """The path of the file of the other kind that would go with this one."""
        return self.folder + self.stem + suffix


def check_place(place: Place, suffix: str, op: str | None) -> Iterator[Finding]:
    where, soc = Location(place.path), place.soc
    if place.op_name is None:
        yield MISPLACED.at(where, "the file is not in op_host/config/<soc>/", op=op, soc=soc)
    elif not place.name.endswith(suffix):
        message = f'the name does not end in "{suffix}", so the build ignores the file'
        yield MISSING_SUFFIX.at(where, message, op=op, soc=soc)
    elif suffix == CONFIG_SUFFIX and not _is_well_named(place, op):
        message = f"named {quoted(place.stem)}, but the op's folder is {quoted(place.op_name)}"
        yield NAME_MISMATCH.at(where, message, op=op, soc=soc)


def _is_well_named(place: Place, op: str | None) -> bool:
    if op_folder(place.path):
        return place.stem == place.op_name
    # The root may be a whole project, or a copy of the op's folder under any name.
    return op is None or place.stem in (place.op_name, snake_case(op))
