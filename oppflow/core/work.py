"""Units of work: the grain at which a build is cached and spread over processes."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from oppflow.core.findings import Finding, InputError
from oppflow.core.tree import Tree

Job = TypeVar("Job")
Result = TypeVar("Result")

Unit = Callable[[Tree, Job], tuple[Result, list[Finding]]]
"""A module-level function whose outcome depends only on its job and on what it asks the tree.

Job and result travel as MessagePack, so both are annotated with types that msgspec knows.
"""


Progress = Callable[[int, int], None]
"""Called with the number of finished units, and the total."""


def silently(done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


class Work:
    """Runs units one after another and gathers their findings.

    The pipeline passes a subclass that caches them and runs them in parallel.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.findings: list[Finding] = []

    def map(self, unit: Unit[Job, Result], jobs: Mapping[str, Job]) -> dict[str, Result]:
        """Results by job name, in order. A unit that raises `InputError` leaves only its finding.

        A name is the path of the file or folder that the job is about, optionally followed by
        "#" and a detail. Logs use it to say what was rebuilt.
        """
        results = {}
        for name, job in jobs.items():
            try:
                results[name], findings = unit(self.tree, job)
            except InputError as error:
                findings = [error.finding]
            self.findings += findings
        return results
