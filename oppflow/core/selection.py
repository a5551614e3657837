"""The ops and SoCs that `--op` and `--soc` narrow a run to."""

from collections.abc import Collection

from msgspec import Struct

from oppflow.core.findings import UsageError, did_you_mean
from oppflow.core.names import snake_case
from oppflow.core.socs import Soc, soc_from_label, soc_label
from oppflow.core.wording import with_hint


class Selectable(Struct, frozen=True, array_like=True):
    """The op and the SoC that an entry, file or finding is about."""

    op: str | None
    soc: Soc | None
    is_cpu: bool = False

    @classmethod
    def labelled(cls, op: str | None, label: str | None) -> "Selectable":
        return cls(op, soc_from_label(label), label == soc_label(None, is_cpu=True))


class Selection(Struct, frozen=True):
    """What a run is narrowed to. Empty means everything."""

    socs: tuple[Soc, ...] = ()
    """"cpu" may be among them. It matches no SoC, and so selects only what has no SoC."""
    ops: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.socs or self.ops)

    def holds(self, op: str | None, soc: Soc | None) -> bool:
        """Whether this is selected. An op or SoC of None matches every selection."""
        if self.socs and soc not in (*self.socs, None):
            return False
        return not self.ops or op is None or op in self.ops or snake_case(op) in self.ops

    def confirm(self, selectable: Collection[Selectable]) -> None:
        """Raises `UsageError` for a name that selects nothing, which would pass for a success."""
        ops = {name for s in selectable if s.op for name in (s.op, snake_case(s.op))}
        labels = {soc_label(s.soc, is_cpu=s.is_cpu) for s in selectable if s.soc or s.is_cpu}
        # If nothing belongs to a particular SoC, any SoC may be asked for.
        socs = self.socs if any(s.soc for s in selectable) else ()
        for asked, names in ((self.ops, ops), (socs, labels)):
            if unknown := [name for name in asked if name not in names]:
                hint = did_you_mean(unknown[0], names)
                message = f"no vendor has anything for {', '.join(unknown)}"
                raise UsageError(with_hint(message, hint))
        held = (s.op and self.holds(s.op, s.soc) for s in selectable)
        if self.ops and not any(held):
            both = f"{', '.join(self.ops)} on {', '.join(self.socs)}"
            raise UsageError(f"no vendor has anything for {both}")


EVERYTHING = Selection()
