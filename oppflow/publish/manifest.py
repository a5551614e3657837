"""The list of files that oppflow published for a vendor: the only ones it may ever delete.

It is kept apart from the cache, which may be deleted at any time.
"""

import os
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.files import without_waiting, write_atomically
from oppflow.core.socs import Soc, soc_from_label
from oppflow.vendors.walk import OUTPUT_MARKER


class Tag(Struct, frozen=True, array_like=True, gc=False):
    """Whose a file is, which a narrowed run needs to know."""

    op: str | None
    soc: Soc | None
    shared: bool = False


class Ledger(Struct, frozen=True):
    format_version: Literal[1] = 1
    origin: str = ""
    files: dict[str, Tag] = {}


def ledger_path(vendor: str) -> str:
    return f"{OUTPUT_MARKER}/published/{vendor}.json"


def read_ledger(out: str, vendor: str) -> Ledger:
    """Without a readable ledger oppflow owns nothing, which is the safe side to err on."""
    try:
        with open(f"{out}/{ledger_path(vendor)}", "rb", opener=without_waiting) as file:
            ledger = msgspec.json.decode(file.read(), type=Ledger)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return Ledger()
    # Earlier releases tagged a file of no particular SoC with a label.
    for path, tag in ledger.files.items():
        if tag.soc and not soc_from_label(tag.soc):
            ledger.files[path] = replace(tag, soc=None)
    return ledger


def write_ledger(out: str, vendor: str, ledger: Ledger) -> None:
    if ledger.files:
        write_atomically(
            f"{out}/{ledger_path(vendor)}", msgspec.json.encode(ledger, order="deterministic")
        )
    elif os.path.exists(f"{out}/{ledger_path(vendor)}"):
        os.unlink(f"{out}/{ledger_path(vendor)}")


def published_vendors(out: str) -> list[str]:
    folder = os.path.dirname(f"{out}/{ledger_path('')}")
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [name.removesuffix(".json") for name in names if name.endswith(".json")]
