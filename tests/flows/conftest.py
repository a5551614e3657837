import contextlib

import pytest

from tests.flows.stage import Stage


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """One for a module, so that Prefect's database is made only once."""
    with contextlib.closing(Stage(tmp_path_factory.mktemp("stage"))) as stage:
        yield stage
