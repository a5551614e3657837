"""The launch rules: from the extents of a kernel's symbols to its tiles, grid and block.

They follow AKG's `dynamic_utils.py`, and keep its oddities wherever a change would only retune the
launch. No rule branches on an extent, so each works on arrays too: see `arithmetic`.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from oppflow.launch.arithmetic import Arithmetic, Number, divide_up
from oppflow.launch.model import (
    BLOCK_KEYS,
    GRID_KEYS,
    LIMITS,
    MAX_THREADS,
    SEQUENTIAL_MARKS,
    THREAD_MARKS,
    Dimension,
    LaunchKernel,
    MappedTile,
    Reduction,
    Term,
)

WARP = 32


class Solution:
    """The tiles of one kernel for given extents, and the figures that follow from them."""

    def __init__(
        self, kernel: LaunchKernel, extents: Mapping[str, Number], math: Arithmetic
    ) -> None:
        self._mapping = kernel.mapping
        self._extents = extents
        self._math = math
        self.tiles: dict[int, Number] = {}
        """By variable id, negated ids included, in the order solved."""

        block = [kernel.mapping[key] for key in BLOCK_KEYS]
        self._thread_ids = {entry.number for entry in block if entry.is_tile}
        # A constant below 1 breaks a limit later. Until then it must not be a divisor.
        self._threads = math.product(*(max(e.number, 1) for e in block if e.is_constant))
        if isinstance(kernel.tiling, Reduction):
            self._solve_reduction(kernel.tiling)
        else:
            for tile in kernel.tiling:
                self._record(tile.variable, self._mapped_tile(tile))

    def length(self, dimension: Dimension) -> Number:
        factors = (self._extents[f] if isinstance(f, str) else f for f in dimension)
        return self._math.product(*factors)

    def value(self, key: str) -> Number:
        entry = self._mapping[key]
        number = self.tiles[entry.number] if entry.is_variable else entry.number
        return divide_up(self.length(entry.dimension), number) if entry.dimension else number

    def figures(self) -> dict[str, Number]:
        """The value of everything in `LIMITS`."""
        figures = {key: self.value(key) for key in (*GRID_KEYS, *BLOCK_KEYS)}
        return figures | {"threads": self._math.product(*(figures[key] for key in BLOCK_KEYS))}

    def _record(self, variable: int, tile: Number) -> None:
        self.tiles[variable], self.tiles[-variable] = tile, -tile
        if variable in self._thread_ids:
            self._threads = self._math.product(self._threads, tile)

    def _capped(self, tile: Number, *caps: Number) -> Number:
        return self._math.most(reduce(self._math.least, caps, tile), 1)

    def _mapped_tile(self, tile: MappedTile) -> Number:
        least, most, where, _ = self._math
        length = self.length(tile.axis)
        # The upper end is not 63 or 64, as one would expect.
        under_two_warps = (length > WARP) & (length <= 62)
        if tile.key == "threadIdx.x":
            size = where(under_two_warps, WARP, self._candidate(tile.terms, length, most))
        elif tile.key == "threadIdx.y":
            smallest = self._candidate(tile.terms, length, least)
            size = where(under_two_warps & (self._threads >= WARP), 8, smallest)
        else:
            size = self._candidate(tile.terms, length, lambda earlier, later: earlier)
        if tile.key in BLOCK_KEYS:
            size = least(size, MAX_THREADS // self._threads)
        return self._capped(size, length, LIMITS[tile.key].maximum)

    def _candidate(
        self, terms: tuple[Term, ...], length: Number, prefer: Callable[[Number, Number], Number]
    ) -> Number:
        """The preferred of the sizes that the terms offer, found without listing them."""
        where = self._math.where
        chosen, found = length, False
        for term in terms:
            offers, first, last = self._offer(term, length)
            best = prefer(first, last)
            chosen = where(offers, where(found, prefer(chosen, best), best), chosen)
            found = found | offers
            if term.kind == "mod":
                chosen, found = where(found, chosen, 1), True
        return chosen

    def _offer(self, term: Term, length: Number) -> tuple[Any, Number, Number]:
        """Whether a term offers any size, and its first and last. The others lie between."""
        number = term.operands[0]
        match term.kind:
            case "min":
                size = reduce(self._math.least, (length if n == -1 else n for n in term.operands))
                return True, size, size
            case "mod":
                # Downwards through the sizes that are *not* multiples, so `mod8` ends at 9.
                first = self._math.where(length % number == 0, length - 1, length)
                return (length > number) & (number > 1), first, number + 1
            case "lessequal":
                last = self._math.least(number, length - 1)
                return last >= 1, 1, last
        return number <= length, number, number

    def _solve_reduction(self, reduction: Reduction) -> None:
        left = {tile.axis: self.length(tile.axis) for tile in reduction.tiles}
        threads, steps = self._targets(reduction)
        threads = divide_up(threads, self._threads)
        for tile in reduction.tiles:
            length = left[tile.axis]
            if tile.factors:
                size = self._math.product(*(self.tiles[factor] for factor in tile.factors))
            elif tile.mark in THREAD_MARKS:
                size = self._capped(threads, length, MAX_THREADS // self._threads)
            elif tile.mark in SEQUENTIAL_MARKS:
                size = length if tile.mark == "reduce-small-seq" else self._capped(steps, length)
                steps = self._math.most(steps // size, 1)
            else:
                size = 1
            self._record(tile.variable, size)
            left[tile.axis] = divide_up(length, size)

    def _targets(self, reduction: Reduction) -> tuple[Number, Number]:
        """How many threads to aim for, and how many sequential steps."""
        least, _, where, product = self._math

        def reduced(*marks: str) -> Number:
            axes = (tile.axis for tile in reduction.tiles if tile.mark in marks)
            return product(reduction.static_size, *map(self.length, axes))

        if reduction.algorithm == "reduce-small":
            return WARP, 64
        if reduction.algorithm == "reduce-y":
            size = reduced("reduce-y-seq")
            stepped = where(size < 256, 16, where(size < 1024, 32, 64))
            return WARP, stepped if reduction.is_atomic else size

        size = reduced("reduce-thread-last", "reduce-thread")
        blocks = divide_up(size, MAX_THREADS) if reduction.is_atomic else 1
        size = divide_up(size, blocks)
        threads = least(size, WARP)
        # Threads double for as long as each would take more than four elements.
        for fewer in (32, 64, 128, 256, 512):
            threads = where(size > 4 * fewer, 2 * fewer, threads)
        # `size` is per block already, so this divides by `blocks` a second time.
        return threads, divide_up(size, product(threads, blocks))


def broken_limits(figures: dict[str, Number]) -> dict[str, Any]:
    """Whether each figure is outside its limit. A bad side of the block is not counted twice."""
    broken = {key: (n < 1) | (n > LIMITS[key].maximum) for key, n in figures.items()}
    for key in BLOCK_KEYS:
        broken["threads"] = broken["threads"] & (broken[key] == 0)
    return broken
