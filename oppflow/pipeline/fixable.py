"""Giving findings the fixes that `fix` would try."""

from collections.abc import Callable

from msgspec.structs import replace

from oppflow.core.findings import Finding
from oppflow.fixes.offers import offer_for
from oppflow.fixes.shown import shown
from oppflow.pipeline.steps.runner import Evaluation
from oppflow.work.draft import Draft


def with_fixes(
    evaluation: Evaluation,
    findings: list[Finding],
    is_asked: Callable[[Finding], bool] = lambda finding: True,
) -> list[Finding]:
    context = evaluation.fix_context()
    draft = Draft(evaluation.stamps.root, evaluation.results.discover.listing)

    def with_fix(finding: Finding) -> Finding:
        try:
            offer = offer_for(context, finding, unsafe=True)
            if offer is None or any(map(draft.obstacle, offer.renames)):
                return finding
            return replace(finding, fix=shown(context, offer))
        except OSError:
            raise
        except Exception:  # The finding matters more. `fix` reports the failure.
            return finding

    return [with_fix(finding) if is_asked(finding) else finding for finding in findings]


def for_record(evaluation: Evaluation, findings: list[Finding]) -> list[Finding]:
    """With only the diffs, because the text to insert has no limit on its size."""
    return [
        replace(finding, fix=replace(finding.fix, replacements=())) if finding.fix else finding
        for finding in with_fixes(evaluation, findings)
    ]
