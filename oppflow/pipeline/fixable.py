"""Giving findings the fixes that `fix` would try."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct, msgpack
from msgspec.structs import replace

from oppflow.core.edits import Rename
from oppflow.core.findings import Finding, ShownFix
from oppflow.core.outputs import digest
from oppflow.core.tree import Tree
from oppflow.fixes.base import FixContext
from oppflow.fixes.offers import offer_for
from oppflow.fixes.shown import shown
from oppflow.ops.index import OpIndex
from oppflow.pipeline.steps.runner import Evaluation
from oppflow.work.draft import Draft


class _FileFindings(Struct, frozen=True):
    findings: list[Finding]
    known: bytes
    """A digest of what their fixers may take from the index."""


class _Proposal(Struct, frozen=True):
    fix: ShownFix
    renames: list[Rename]


class _Proposer:
    def __init__(self, index: OpIndex) -> None:
        self._index = index
        self._project = digest(msgpack.encode((index.sources.paths, index.sources.cmake)))

    def job(self, findings: list[Finding]) -> _FileFindings:
        index, path = self._index, findings[0].path
        ops = [*index.at(path), *index.residents(index.sources.folder_at(path))]
        ops += [op for name in sorted({f.op or "" for f in findings}) for op in index.called(name)]
        return _FileFindings(findings, digest(self._project + msgpack.encode(ops)))

    def propose(
        self, tree: Tree, job: _FileFindings
    ) -> tuple[list[_Proposal | None], list[Finding]]:
        """The unit of work."""
        context = FixContext(tree, self._index)
        return [_proposal(context, finding) for finding in job.findings], []


def with_fixes(
    evaluation: Evaluation,
    findings: list[Finding],
    is_asked: Callable[[Finding], bool] = lambda finding: True,
) -> list[Finding]:
    by_path = defaultdict(list)
    for finding in filter(is_asked, findings):
        by_path[finding.path].append(finding)
    proposer = _Proposer(evaluation.results.index)
    jobs = {path: proposer.job(own) for path, own in by_path.items()}
    draft = Draft(evaluation.stamps.root, evaluation.results.discover.listing)
    fixes = {
        finding: proposal.fix
        for path, proposals in evaluation.extra_work().map(proposer.propose, jobs).items()
        for finding, proposal in zip(by_path[path], proposals, strict=True)
        if proposal and not any(map(draft.obstacle, proposal.renames))
    }
    return [replace(finding, fix=fixes.get(finding)) for finding in findings]


def for_record(evaluation: Evaluation, findings: list[Finding]) -> list[Finding]:
    """With only the diffs, because the text to insert has no limit on its size."""
    return [
        replace(finding, fix=replace(finding.fix, replacements=())) if finding.fix else finding
        for finding in with_fixes(evaluation, findings)
    ]


def _proposal(context: FixContext, finding: Finding) -> _Proposal | None:
    try:
        offer = offer_for(context, finding, unsafe=True)
        return _Proposal(shown(context, offer), offer.renames) if offer else None
    except OSError:
        raise
    except Exception:  # The finding matters more. `fix` reports the failure.
        return None
