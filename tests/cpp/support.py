import re

from oppflow.core.tree import Tree
from oppflow.cpp.evaluate.interpreter import Interpreter
from oppflow.cpp.lexer import blank_comments, split
from oppflow.cpp.parse.syntax import Call, Name
from oppflow.cpp.preprocess.builds import whatever_the_build
from oppflow.cpp.runtime.standard import GLOBALS


class MemoryTree(Tree):
    def __init__(self, files, defines=None):
        super().__init__("", list(files), defines)
        self._files = files

    def read(self, path):
        content = self._files[path]
        return content if isinstance(content, bytes) else content.encode()


def result_of(text):
    """What the file's `Result()` returns."""

    def run(source):
        interpreter = Interpreter(source.tokens, GLOBALS).load().start()
        at = len(source.tokens.texts)
        with interpreter.reporting(at):
            return interpreter.evaluate(Call(at, Name(at, ("Result",)), []), interpreter.globals)

    return whatever_the_build(MemoryTree({"a.cpp": text}), "a.cpp", run)


def mutated(text, rng):
    """The text with a few tokens deleted, repeated or taken from elsewhere in it."""
    lines = [split(line, 1)[0] for line in blank_comments(text).splitlines()]
    words = [word for line in lines for word in line]
    for line in rng.choices([line for line in lines if line], k=rng.randint(1, 2)):
        at = rng.randrange(len(line) + 1)
        line[at : at + rng.randint(0, 2)] = rng.choices(words, k=rng.randint(0, 2))
    joined = "\n".join(" ".join(line) for line in lines)
    return re.sub(r"(define \w+) \(", r"\1(", joined)
