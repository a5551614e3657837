"""The limits of what checks look into."""

from oppflow.core.findings import Location, Severity
from oppflow.core.rules import Rule

CHECK_LIMIT = Rule(
    "check-limit",
    Severity.WARNING,
    finds="A C++ file or a folder of ops that is past a limit of the contract rules.",
    why="The rules that need it were skipped, so there may be further faults.",
    fix="split the file or folder, or switch this rule off",
)

MAX_OPS = 1_000
"""In one folder. Each is compared with all the others."""
MAX_CHARACTERS = 2_000_000
MAX_MENTIONS = {
    **dict.fromkeys(("REG_OP", "IMPL_OP", "REGISTER_TILING", "__global__", "struct "), 1_000),
    "TILING_KEY_": 3_000,
}
"""Each mention may cost a pass over the file."""


def within_limits(text: str, path: str) -> str:
    """The text itself. Raises `InputError` if it is past a limit."""
    if len(text) > MAX_CHARACTERS:
        message = f"longer than the limit of {MAX_CHARACTERS:,} characters"
        raise CHECK_LIMIT.error(Location(path), message)
    for word, limit in MAX_MENTIONS.items():
        if len(text) > limit * len(word) and text.count(word) > limit:
            message = f"it has {word.strip()} more often than the limit of {limit:,} times"
            raise CHECK_LIMIT.error(Location(path), message)
    return text
