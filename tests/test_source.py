"""Conventions of the source that no linter holds."""

import ast
import re
from collections import Counter

import pytest

from tests.support import REPOSITORY

# Patterns are often put together from pieces that do not parse alone, so this reads their text.
ESCAPE_OR_SET = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
POSSESSIVE_GROUP = re.compile(r"\)\s*(?:[*+?]|\{[\d,]+\})\+")


@pytest.fixture(scope="module")
def nodes():
    folders = [REPOSITORY / name for name in ("oppflow", "flows", "tasks")]
    paths = {path.resolve() for folder in folders for path in folder.rglob("*.py")}
    return [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


def repeats_a_group_possessively(pattern):
    return bool(POSSESSIVE_GROUP.search(ESCAPE_OR_SET.sub("x", pattern)))


def test_possessive_groups_are_recognised():
    assert all(map(repeats_a_group_possessively, ["(?:a|b)*+", "(a)?+", r"(\\){1,3}+", "[(](a)++"]))
    assert not any(map(repeats_a_group_possessively, [r"\)*+", "[()*+]", "(?>(?:a++)*)"]))


def test_no_group_is_repeated_possessively(nodes):
    """Before Python 3.11.5, such a pattern matches wrongly (CPython's gh-106052)."""
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    texts = [v.decode("latin-1") if isinstance(v, bytes) else str(v) for v in values]
    assert list(filter(repeats_a_group_possessively, texts)) == []


def test_no_two_classes_share_a_name(nodes):
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
