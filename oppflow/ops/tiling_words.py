"""The words by which a file speaks of tiling structs, and quick tests for them."""

BEGIN, END = "BEGIN_TILING_DATA_DEF", "END_TILING_DATA_DEF"
REGISTER = "REGISTER_TILING_DATA_CLASS"

REGISTER_DEFAULT, REGISTER_NONE = "REGISTER_TILING_DEFAULT", "REGISTER_NONE_TILING"
BROADCAST_SCHEDULER = "BroadcastSch"
"""It has `REGISTER_NONE_TILING` inside."""

_CHOOSING = [word.encode() for word in (REGISTER_DEFAULT, REGISTER_NONE, BROADCAST_SCHEDULER)]


def may_declare_struct(data: bytes) -> bool:
    """Whether host code may define or register one."""
    # One pass over the bytes rules out most files.
    return b"_TILING_DATA_" in data and (BEGIN.encode() in data or REGISTER.encode() in data)


def may_choose_struct(data: bytes) -> bool:
    """Whether kernel code may name its own default struct, or say that it has none."""
    return any(word in data for word in _CHOOSING)
