import json
import re

import pytest


@pytest.fixture
def plan(oppflow, project):
    """The JSON plan of some files, with the exit status and the rules on standard error."""

    def run(files, *args):
        outcome = oppflow("plan", project(files), "--format", "json", "-j", 1, *args)
        rules = re.findall(r": (?:error|warning|info)\[([\w-]+)\]", outcome.err)
        return json.loads(outcome.out) | {
            "status": outcome.status,
            "rules": rules,
            "err": outcome.err,
        }

    return run
