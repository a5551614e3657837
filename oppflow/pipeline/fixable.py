"""Giving findings the fixes that `fix` would try."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.edits import Rename
from oppflow.core.findings import Finding, ShownFix
from oppflow.core.tree import Tree
from oppflow.fixes.base import FixContext
from oppflow.fixes.offers import all_fixers, offer_for, past_the_limit
from oppflow.fixes.shown import shown
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.ops.cmake import CmakeSettings
from oppflow.ops.definitions import OpMentions, Scanned
from oppflow.ops.index import OpIndex
from oppflow.ops.layout import Role, role_of
from oppflow.ops.sources import OpSources
from oppflow.pipeline.steps.runner import Evaluation
from oppflow.work.draft import Draft


class _FixJob(Struct, frozen=True):
    """The findings of one folder, and the part of the op index that their fixers may ask."""

    findings: list[Finding]
    paths: list[str]
    definitions: dict[str, OpMentions]
    cmake: dict[str, CmakeSettings]
    op_info: list[RenderedOpInfo]

    @classmethod
    def of(cls, findings: list[Finding], index: OpIndex) -> "_FixJob":
        sources, home = index.sources, index.sources.folder_at(findings[0].path)
        ops = index.residents(home) + [op for f in findings for op in index.called(f.op or "")]
        ops = list({(op.type, op.folder): op for op in ops}.values())
        folders = sorted(f for f in {home, *(op.folder for op in ops)} if f is not None)
        paths = [path for folder in folders for path in sources.files.get(folder, ())]
        # How the other ops call the project's CMake functions shows what those accept.
        is_cmake = any(role_of(finding.path) is Role.CMAKE for finding in findings)
        return cls(
            findings,
            paths,
            {path: sources.definitions[path] for path in paths if path in sources.definitions},
            {
                folder: sources.cmake_of(folder)
                for folder in (sources.cmake if is_cmake else folders)
            },
            [info for op in ops for info in (*op.op_info.values(), op.cpu_info) if info],
        )


class _Proposal(Struct, frozen=True):
    fix: ShownFix
    renames: list[Rename]


def with_fixes(evaluation: Evaluation, findings: list[Finding]) -> list[Finding]:
    index, by_folder = evaluation.results.index, defaultdict(list)
    for finding in findings:
        # A job holds its ops' op-info for every SoC, too much to send for a rule without a fix.
        if finding.rule in all_fixers():
            by_folder[index.sources.folder_at(finding.path) or finding.path].append(finding)
    jobs = {folder: _FixJob.of(own, index) for folder, own in by_folder.items()}
    draft = Draft(evaluation.stamps.root, evaluation.results.discover.listing)
    fixes = {
        finding: proposal.fix
        for folder, proposals in evaluation.extra_work().map(propose_fixes, jobs).items()
        for finding, proposal in zip(by_folder[folder], proposals, strict=True)
        if proposal and not any(map(draft.obstacle, proposal.renames))
    }
    return [replace(finding, fix=fixes.get(finding)) for finding in findings]


def propose_fixes(tree: Tree, job: _FixJob) -> tuple[list[_Proposal | None], list[Finding]]:
    """The unit of work."""

    def proposal(finding: Finding) -> _Proposal | None:
        try:
            offer = offer_for(context, finding, unsafe=True)
            return _Proposal(shown(context, offer), offer.renames) if offer else None
        except OSError:
            raise
        except Exception:  # The finding matters more. `fix` reports the failure.
            return None

    sources = OpSources(job.paths, Scanned(job.definitions), job.cmake)
    context = FixContext(tree, OpIndex(sources, job.op_info))
    skipped = past_the_limit(job.findings)
    return [None if f.path in skipped else proposal(f) for f in job.findings], []


def for_record(evaluation: Evaluation, findings: list[Finding]) -> list[Finding]:
    """With only the diffs, because the text to insert has no limit on its size."""
    return [
        replace(finding, fix=replace(finding.fix, replacements=())) if finding.fix else finding
        for finding in with_fixes(evaluation, findings)
    ]
