"""Integer constants, such as the size of an array."""

from collections.abc import Sequence

from oppflow.core.findings import Location, quoted
from oppflow.core.tree import Tree
from oppflow.cpp.conditions import arithmetic
from oppflow.cpp.lexer import split
from oppflow.cpp.preprocessor import every_include, no_include, preprocess
from oppflow.cpp.rules import CPP_UNREADABLE


class Constants:
    """The constants that one file can see. Make one for a file, within one unit of work.

    Nothing is read for a plain number, and includes only when the file alone is not enough.
    """

    def __init__(self, tree: Tree, path: str) -> None:
        self._tree, self._path = tree, path

    def integer(self, expression: str, line: int, namespace: Sequence[str] = ()) -> int:
        """The value of C++ text that stands on `line`. Raises a located `InputError`."""
        where = Location(self._path, line)

        def named(name: str) -> int:
            for follow in (no_include, every_include):
                source = preprocess(self._tree, self._path, follow)
                texts = source.tokens.texts
                if name in source.macros.defined:
                    return arithmetic(source.macros.expand([name], [line], "")[0], where, named)
                for index, text in enumerate(texts[:-1]):
                    if text == name and texts[index + 1] == "=" and ";" in texts[index:]:
                        return arithmetic(texts[index + 2 : texts.index(";", index)], where, named)
            raise CPP_UNREADABLE.error(where, f"{quoted(name)} is not declared")

        return arithmetic(split(expression, line)[0], where, named)
