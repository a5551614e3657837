"""The few operations in which the launch rules are written.

Everything else that the rules do (`//`, `%`, comparisons, `&`, `|`) already means the same for an
integer and for a numpy array of them, and cannot overflow. So one text of the rules serves a single
shape and a sweep of millions.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

MAX_BITS = 512

Number = Any
"""An integer, or in a sweep an array with one for each shape."""


class Arithmetic(NamedTuple):
    least: Callable[[Number, Number], Number]
    most: Callable[[Number, Number], Number]
    where: Callable[[Any, Number, Number], Number]
    product: Callable[..., Number]
    """Exact, or an `OverflowError` past `MAX_BITS`."""


def divide_up(dividend: Number, divisor: Number) -> Number:
    return -(-dividend // divisor)


def bounded_product(*factors: int) -> int:
    product = math.prod(factors)
    if product.bit_length() > MAX_BITS:
        raise OverflowError(f"the extents multiply to more than the limit of {MAX_BITS} bits")
    return product


INTEGERS = Arithmetic(min, max, lambda holds, a, b: a if holds else b, bounded_product)
