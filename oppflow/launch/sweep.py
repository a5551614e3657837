"""Sweeps: the launch rules applied to every combination of extents at once, with numpy."""

import math
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oppflow.core.findings import Finding, did_you_mean, quoted
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.launch.arithmetic import INTEGERS, Arithmetic, Number, bounded_product
from oppflow.launch.model import BLOCK_KEYS, GRID_KEYS, LIMITS, Failure, LaunchKernel, Sweep
from oppflow.launch.rules import BAD_SWEEP, LAUNCH_LIMIT
from oppflow.launch.settings import MAX_EXTENT, parse_extents
from oppflow.launch.solver import refusing_overflow, show_extents
from oppflow.launch.tiles import Solution, broken_limits

MAX_SHAPES = 20_000_000

# Small enough for a chunk's arrays to stay in the processor's cache.
_CHUNK = 1 << 14

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


def _product(*factors: Number) -> Number:
    """In 64 bits when the largest possible result fits, else in Python's unbounded integers."""
    if bounded_product(*(max(int(np.max(np.abs(f))), 1) for f in factors)) > MAX_EXTENT:
        factors = tuple(np.atleast_1d(factor).astype(object) for factor in factors)
    return reduce(np.multiply, factors) if factors else 1


ARRAYS = Arithmetic(np.minimum, np.maximum, np.where, _product)


class _Space:
    """Every combination of extents, numbered so that the last symbol varies fastest."""

    def __init__(self, axes: dict[str, Integers]) -> None:
        self.axes = axes
        self.size = math.prod(map(len, axes.values()))

    def chunks(self) -> Iterator[slice]:
        return (slice(n, min(n + _CHUNK, self.size)) for n in range(0, self.size, _CHUNK))

    def positions(self, numbers: Number) -> dict[str, Number]:
        positions = {}
        for symbol in reversed(self.axes):
            numbers, positions[symbol] = divmod(numbers, len(self.axes[symbol]))
        return positions

    def extents(self, numbers: Number) -> dict[str, Number]:
        positions = self.positions(numbers)
        return {symbol: axis[positions[symbol]] for symbol, axis in self.axes.items()}

    def shape(self, number: int) -> dict[str, int]:
        return {symbol: int(extent) for symbol, extent in self.extents(number).items()}

    def smallest(self, mask: Mask, count: int) -> list[int]:
        """The marked combinations whose extents have the least product, ties in their order."""
        best: list[tuple[int, int]] = []
        for chunk in self.chunks():
            numbers = np.flatnonzero(mask[chunk]) + chunk.start
            if len(numbers):
                sizes = _product(np.ones_like(numbers), *self.extents(numbers).values())
                order = np.argsort(sizes, kind="stable")[:count]
                best += zip(sizes[order].tolist(), numbers[order].tolist(), strict=True)
        return [number for _, number in sorted(best)[:count]]

    def holds_from(self, mask: Mask, number: int) -> bool:
        """Whether the mask marks every combination that is nowhere below this one."""
        positions = self.positions(number)
        varying = [symbol for symbol, axis in self.axes.items() if len(axis) > 1]
        grid = mask.reshape([len(self.axes[symbol]) for symbol in varying])
        return bool(grid[tuple(slice(positions[symbol], None) for symbol in varying)].all())


def sweep(kernel: LaunchKernel, extents: Mapping[str, Any], keep: int) -> Sweep:
    """Raises `InputError` when the sweep cannot be run."""
    space = _space(kernel, extents)
    with refusing_overflow(kernel):
        masks = _masks(kernel, space)
        failing = reduce(np.logical_or, masks.values(), np.zeros(space.size, np.bool_))
        return Sweep(
            shapes=space.size,
            failed=int(np.count_nonzero(failing)),
            failures=[_failure(kernel, space.shape(n)) for n in space.smallest(failing, keep)],
            findings=[_finding(kernel, space, key, masks[key]) for key in LIMITS if key in masks],
        )


def _masks(kernel: LaunchKernel, space: _Space) -> dict[str, Mask]:
    """For each limit that is ever broken, which combinations break it."""
    masks: dict[str, Mask] = {}
    for chunk in space.chunks():
        solution = Solution(kernel, space.extents(np.arange(chunk.start, chunk.stop)), ARRAYS)
        for key, broken in broken_limits(solution.figures()).items():
            if np.any(broken):
                if key not in masks:
                    masks[key] = np.zeros(space.size, np.bool_)
                masks[key][chunk] = broken
    return masks


def _failure(kernel: LaunchKernel, extents: dict[str, int]) -> Failure:
    figures = Solution(kernel, extents, INTEGERS).figures()
    return Failure(
        extents,
        grid=tuple(figures[key] for key in GRID_KEYS),
        block=tuple(figures[key] for key in BLOCK_KEYS),
        limits=[LIMITS[key].name for key, broken in broken_limits(figures).items() if broken],
    )


def _finding(kernel: LaunchKernel, space: _Space, key: str, mask: Mask) -> Finding:
    (first,) = space.smallest(mask, 1)
    extents, limit = space.shape(first), LIMITS[key]
    is_low = Solution(kernel, extents, INTEGERS).figures()[key] < 1
    message = f"{limit.name} is below 1" if is_low else f"{limit.name} passes {limit.maximum:,}"
    if extents:
        place = "from {} on" if space.holds_from(mask, first) else "first at {}"
        share = f"{np.count_nonzero(mask):,} of {space.size:,} shapes"
        message += f" {place.format(show_extents(extents))} ({share})"
    return LAUNCH_LIMIT.at(kernel.locations[key], message, subject=limit.name)


def _space(kernel: LaunchKernel, extents: Mapping[str, Any]) -> _Space:
    where, symbols = kernel.locations["hostShapes"], kernel.symbols
    for symbol in extents:
        if symbol not in symbols:
            known = f"its symbols are {', '.join(symbols)}" if symbols else "it has no symbols"
            message = f"{quoted(kernel.name)} cannot be swept over {quoted(symbol)}: {known}"
            raise BAD_SWEEP.error(where, message, help=did_you_mean(symbol, symbols))
    if missing := [symbol for symbol in symbols if symbol not in extents]:
        message = f"the sweep of {quoted(kernel.name)} gives no extents for {', '.join(missing)}"
        raise BAD_SWEEP.error(where, message)
    try:
        runs = {symbol: parse_extents(extents[symbol]) for symbol in symbols}
    except ValueError as error:
        raise BAD_SWEEP.error(where, str(error)) from None
    size = math.prod(sum(map(len, ranges)) for ranges in runs.values())
    if size > MAX_SHAPES:
        message = f"a sweep of {size:,} shapes is more than the limit of {MAX_SHAPES:,}"
        raise LIMIT_EXCEEDED.error(where, message, help="narrow a range, or give it a step")
    return _Space({symbol: _axis(ranges) for symbol, ranges in runs.items()})


def _axis(ranges: list[range]) -> Integers:
    """The distinct extents, ascending."""
    parts = [run.start + np.arange(len(run)) * run.step if len(run) > 1 else run for run in ranges]
    if len(parts) == 1:
        return np.asarray(parts[0], np.int64)
    extents = np.sort(np.concatenate(parts))
    return extents[np.diff(extents, prepend=0) > 0]
