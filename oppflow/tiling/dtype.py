"""A tiling struct as a numpy dtype."""

from typing import TYPE_CHECKING

from oppflow.tiling.model import Layout

if TYPE_CHECKING:
    import numpy as np

_NUMPY_NAMES = {"char": "int8", "int": "int32", "float": "float32", "double": "float64"}


def dtype_of(struct: Layout, done: dict[str, "np.dtype[np.void]"]) -> "np.dtype[np.void]":
    import numpy as np

    if struct.name not in done:
        formats: list[np.dtype[np.generic]] = []
        for field in struct.fields:
            if field.nested:
                formats.append(dtype_of(field.nested, done))
                continue
            name = _NUMPY_NAMES.get(field.type, field.type.removesuffix("_t"))
            scalar = np.dtype(name).newbyteorder("<")
            formats.append(scalar if field.count is None else np.dtype((scalar, (field.count,))))
        names, offsets = [f.name for f in struct.fields], [f.offset for f in struct.fields]
        done[struct.name] = np.dtype(
            {"names": names, "formats": formats, "offsets": offsets, "itemsize": struct.size}
        )
    return done[struct.name]
