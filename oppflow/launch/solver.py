"""One launch: from the shapes of a kernel's tensors to its grid, block and argument files."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from operator import index
from typing import Any

from oppflow.core.findings import Finding, InputError, quoted
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.launch.arithmetic import INTEGERS, bounded_product
from oppflow.launch.model import BLOCK_KEYS, GRID_KEYS, LIMITS, Launch, LaunchKernel
from oppflow.launch.rules import BAD_SHAPE, LAUNCH_LIMIT
from oppflow.launch.settings import MAX_EXTENT
from oppflow.launch.tiles import Solution, broken_limits


def solve(kernel: LaunchKernel, tensors: Iterable[Any]) -> Launch:
    """`tensors` holds shapes, or things that have one. Raises `InputError`."""
    try:
        shapes = _shapes(tensors)
        extents = _bind(kernel, shapes)
    except ValueError as error:
        raise BAD_SHAPE.error(kernel.locations["hostShapes"], str(error)) from None
    with refusing_overflow(kernel):
        return _launch(kernel, shapes, extents)


def check_smallest(kernel: LaunchKernel) -> list[Finding]:
    """The limits that the kernel breaks even when every symbol is 1."""
    extents = dict.fromkeys(kernel.symbols, 1)
    with refusing_overflow(kernel):
        return _limit_findings(kernel, extents, Solution(kernel, extents, INTEGERS).figures())


@contextmanager
def refusing_overflow(kernel: LaunchKernel) -> Iterator[None]:
    try:
        yield
    except OverflowError as error:
        raise LIMIT_EXCEEDED.error(kernel.locations["hostShapes"], str(error)) from None


def show_extents(extents: Mapping[str, int]) -> str:
    return ", ".join(f"{symbol}={extent}" for symbol, extent in extents.items())


def _limit_findings(
    kernel: LaunchKernel, extents: Mapping[str, int], figures: dict[str, int]
) -> list[Finding]:
    findings = []
    for key, is_broken in broken_limits(figures).items():
        if is_broken:
            limit = LIMITS[key]
            message = f"{limit.name} is {figures[key]:,}, outside 1 to {limit.maximum:,}"
            message += f", for {show_extents(extents)}" if extents else ""
            findings.append(LAUNCH_LIMIT.at(kernel.locations[key], message, subject=limit.name))
    return findings


def _launch(kernel: LaunchKernel, shapes: list[list[int]], extents: dict[str, int]) -> Launch:
    solution = Solution(kernel, extents, INTEGERS)
    figures = solution.figures()
    if findings := _limit_findings(kernel, extents, figures):
        raise InputError(findings[0])
    runtime_arg = None
    if kernel.host_shapes is not None:
        shapes = [list(map(solution.length, shape)) for shape in kernel.device_shapes]
        arguments = {kernel.arguments.get(id, -1): tile for id, tile in solution.tiles.items()}
        runtime_arg = json.dumps({at: tile for at, tile in arguments.items() if at != -1})
    return Launch(
        device_shapes=shapes,
        shape_arg=str([[0, *shape, *_strides(shape)] for shape in shapes]),
        grid=tuple(figures[key] for key in GRID_KEYS),
        block=tuple(figures[key] for key in BLOCK_KEYS),
        loops={key: solution.value(key) for key in kernel.mapping if key not in LIMITS},
        runtime_arg=runtime_arg,
    )


def _strides(shape: list[int]) -> list[int]:
    return [*accumulate(reversed(shape[1:]), bounded_product, initial=1)][::-1] if shape else []


def _shapes(tensors: Iterable[Any]) -> list[list[int]]:
    try:
        shapes = [list(map(_extent, _items(getattr(t, "shape", t)))) for t in _items(tensors)]
    except TypeError:
        raise ValueError(
            "the shapes must be a list that holds a list of whole numbers per tensor"
        ) from None
    for number, shape in enumerate(shapes):
        if min(shape, default=1) < 1:
            raise ValueError(f"tensor {number} has an extent below 1")
        if max(shape, default=1) > MAX_EXTENT:
            raise ValueError(f"tensor {number} has an extent that does not fit in 64 bits")
    return shapes


def _items(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | dict):
        raise TypeError
    return list(value)


def _extent(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    return index(value)


def _bind(kernel: LaunchKernel, shapes: list[list[int]]) -> dict[str, int]:
    """The extent of each symbol."""
    if kernel.host_shapes is None:
        return {}
    if len(shapes) != len(kernel.host_shapes):
        count = len(kernel.host_shapes)
        raise ValueError(f"the kernel's inputs and outputs need {count} shapes, not {len(shapes)}")
    extents: dict[str, int] = {}
    for number, (shape, host) in enumerate(zip(shapes, kernel.host_shapes, strict=True)):
        expected = [
            extents.setdefault(declared, extent) if isinstance(declared, str) else declared
            for declared, extent in zip(host, shape, strict=False)
        ]
        if len(shape) != len(host) or shape != expected:
            bound = {symbol: extents[symbol] for symbol in extents if symbol in host}
            raise ValueError(
                f"tensor {number} has the shape {quoted(shape)[1:-1]}, "
                f"but the kernel takes [{', '.join(map(str, host))}]"
                + (f" with {show_extents(bound)}" if bound and len(shape) == len(host) else "")
            )
    return extents
