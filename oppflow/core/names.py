"""How an op type and the names of its files are spelt."""

import re


def snake_case(op_type: str) -> str:
    """CANN's file name for an op type: `MaxPool3D` is `max_pool3_d`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", op_type).lower()


def squashed(name: str) -> str:
    """What `Conv3DV2` and `conv3d_v2` have in common."""
    return name.replace("_", "").lower()
