"""How an op type and the names of its files are spelt."""

import re
from itertools import chain, count

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME_LENGTH = 150


def snake_case(op_type: str) -> str:
    """CANN's file name for an op type: `MaxPool3D` is `max_pool3_d`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", op_type).lower()


def squashed(name: str) -> str:
    """What `Conv3DV2` and `conv3d_v2` have in common."""
    return name.replace("_", "").lower()


class FileNames:
    """Hands out the names of ops' files, so that no two ops claim one header."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, *wishes: str) -> str:
        """The first free one, else the last with a number."""
        names = [_NOT_IN_NAMES.sub("_", wish)[:_MAX_NAME_LENGTH].lower() for wish in wishes if wish]
        numbered = (f"{(names or ['op'])[-1]}_{number}" for number in count(2))
        name = next(name for name in chain(names, numbered) if name not in self._taken)
        self._taken.add(name)
        return name
