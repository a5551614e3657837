import pytest

from tests.compile.building import Forge


@pytest.fixture
def forge(tmp_path):
    return Forge(tmp_path)
