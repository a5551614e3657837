import json

import pytest

from oppflow.core.socs import DEFAULT_CHIPS, KNOWN_SOCS, soc_named


@pytest.mark.parametrize(
    ("text", "soc"),
    [
        ("Ascend910B3", "ascend910b"),
        ("ascend910b4-1", "ascend910b"),
        ("Ascend910B", "ascend910"),
        ("ASCEND910B", "ascend910b"),
        ("Ascend310P3Vir02", "ascend310p"),
        ("Ascend999X", "ascend999x"),
        ("MyChip", "MyChip"),
    ],
)
def test_a_chip_stands_for_its_soc(text, soc):
    assert soc_named(text) == soc


def test_a_soc_and_its_default_chip_name_that_soc():
    assert {soc_named(soc): soc for soc in KNOWN_SOCS} == {soc: soc for soc in KNOWN_SOCS}
    assert [soc_named(chip) for chip in DEFAULT_CHIPS.values()] == list(DEFAULT_CHIPS)


@pytest.mark.conformance
def test_every_chip_of_the_toolkit_is_known(corpus):
    chips = json.loads((corpus / "op-info/vocabulary.json").read_text())["chip_to_soc"]
    chips["Ascend910B"] = chips.pop("ascend910b")
    assert {chip: soc_named(chip) for chip in chips} == chips
