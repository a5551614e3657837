"""Which findings count as already known."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from oppflow.core.findings import Location
from oppflow.core.matching import KnownFinding, counterparts
from oppflow.core.rules import UNREADABLE


def finding(message="bad", subject="", parts=(), op="A"):
    return UNREADABLE.at(Location("a.ini", 3), message, op=op, subject=subject, parts=parts)


def old(message):
    return replace(finding(message), predates_subjects=True)


def paired(findings, earlier):
    return counterparts(findings, [KnownFinding.of(f) for f in earlier])


def test_an_equal_message_does_not_make_another_subject_known():
    assert paired([finding(subject="x")], [finding(subject="y"), finding()]) == {}


def test_of_equal_identities_the_one_that_was_added_is_left_over():
    assert paired([finding("added"), finding("kept")], [finding("kept")]) == {1: 0}


@pytest.mark.parametrize(
    ("now", "is_known"),
    [
        (finding('input 10 lacks "axis" (3 times)', "never shown"), True),
        (finding("reworded"), True),
        (finding("reworded", "axis"), True),
        (finding("reworded", "input 10 / axis"), True),
        (finding("reworded", parts=["input 10", "axis"]), True),
        (finding("reworded", "input 1"), False),
        (finding("reworded", "ax"), False),
        (finding("reworded", "a.is"), False),
        (finding("reworded", "input 10 / mode"), False),
        (finding("reworded", parts=["axis", "mode"]), False),
        (finding("reworded", op="B"), False),
    ],
)
def test_what_a_finding_of_version_1_stands_for(now, is_known):
    assert bool(paired([now], [old('input 10 lacks "axis" (3 times)')])) == is_known


def test_an_old_message_stands_for_as_many_parts_as_it_cut_off():
    earlier = [old("lacks p, q, r, and 2 more")]
    assert paired([finding(parts="qrst")], earlier) == {0: 0}
    assert paired([finding(parts="rstu")], earlier) == {}


def test_an_old_finding_goes_to_its_surest_match():
    findings = [finding("vague"), finding("reworded", "x"), finding("x is bad", "x")]
    assert paired(findings, [old("x is bad")]) == {2: 0}
    assert paired(findings[:2], [old("x is bad")]) == {1: 0}


@given(st.lists(st.sampled_from(["", "x", "y", "x / y"])), st.randoms(), st.integers(0, 9))
def test_mending_reordering_and_rewording_make_nothing_new(subjects, random, mended):
    earlier = [finding(random.choice("ab"), subject) for subject in subjects]
    left = random.sample(subjects, len(subjects))[mended:]
    pairs = paired([finding(random.choice("abc"), subject) for subject in [*left, "z"]], earlier)
    assert sorted(pairs) == list(range(len(left)))
    assert len(set(pairs.values())) == len(left)
    assert all(subjects[number] == left[index] for index, number in pairs.items())
