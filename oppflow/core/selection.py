"""The ops and SoCs that `--op` and `--soc` narrow a run to."""

from collections.abc import Collection

from msgspec import Struct

from oppflow.core.findings import UsageError, did_you_mean
from oppflow.core.names import snake_case
from oppflow.core.socs import ANY_SOC, CPU

Subject = tuple[str | None, str | None]
"""The op and the SoC that an entry, file or finding is about."""


class Selection(Struct, frozen=True):
    """What a run is narrowed to. Empty means everything."""

    socs: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.socs or self.ops)

    def holds(self, op: str | None, soc: str | None) -> bool:
        """What belongs to no op or SoC in particular concerns them all."""
        if self.socs and soc not in (*self.socs, None, ANY_SOC):
            return False
        return not self.ops or op is None or op in self.ops or snake_case(op) in self.ops

    def confirm(self, subjects: Collection[Subject]) -> None:
        """Raises `UsageError` for a name that selects nothing, which would pass for a success."""
        ops = {name for op, _ in subjects if op for name in (op, snake_case(op))}
        socs = {soc for _, soc in subjects if soc and soc != ANY_SOC}
        # Where nothing is particular to a SoC, everything serves each of them.
        for asked, names in ((self.ops, ops), (self.socs if socs - {CPU} else (), socs)):
            if unknown := [name for name in asked if name not in names]:
                hint = did_you_mean(unknown[0], names)
                message = f"no vendor has anything for {', '.join(unknown)}"
                raise UsageError(f"{message}; {hint}" if hint else message)
        held = (op and self.holds(op, None if soc == CPU else soc) for op, soc in subjects)
        if self.ops and not any(held):
            both = f"{', '.join(self.ops)} on {', '.join(self.socs)}"
            raise UsageError(f"no vendor has anything for {both}")
