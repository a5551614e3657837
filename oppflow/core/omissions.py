"""Ops that the sources name and the output lacks."""

from msgspec import Struct


class Omission(Struct, frozen=True):
    """Why an op gets no op-info from the file that names it."""

    op: str
    reason: str
    """A short plain phrase, such as "its definition configures no SoC"."""
    path: str
    line: int = 0
