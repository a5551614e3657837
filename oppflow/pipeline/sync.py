"""What the binary configs of some ops should hold. Nothing is written here."""

import os

from msgspec import Struct
from msgspec.structs import replace

from oppflow.binconfig.layout import CONFIG_SUFFIX
from oppflow.core.edits import FileChange, with_text
from oppflow.core.findings import Finding, InputError, UsageError
from oppflow.core.socs import Soc, is_obsolete
from oppflow.core.text import decode_exactly
from oppflow.core.tree import Tree
from oppflow.fixes.base import FixContext
from oppflow.fixes.configs.draft import ConfigDraft, key_mode
from oppflow.fixes.configs.synced import new_config, synced, undecided
from oppflow.kernelplan.derived import NoRows
from oppflow.ops.index import Op
from oppflow.ops.layout import config_path, parent_of
from oppflow.pipeline.check import Checked, check
from oppflow.pipeline.plan import Request
from oppflow.reports.terminal import shown_path


class VendorSync(Struct, frozen=True):
    root: str
    changes: list[FileChange] = []
    findings: list[Finding] = []
    """What is left in the configs, and the errors that keep an op from being synced."""
    refusals: list[str] = []
    notes: list[str] = []


def sync(request: Request, *, prune: bool) -> list[VendorSync]:
    """`request.roots` are op folders."""
    plan, checked = check(request, keep_results=True, steps=("convert", "keys"))
    unmet = {os.path.realpath(folder): folder for folder in request.roots}
    outcomes = []
    for vendor in checked:
        assert vendor.results
        index, outcome = vendor.results.index, VendorSync(vendor.vendor.root)
        context = FixContext(Tree(outcome.root, index.sources.paths), index)
        for op in (op for op in index.ops if op.owns_folder and op.is_ai_core):
            if not unmet.pop(os.path.realpath(f"{outcome.root}/{op.folder}"), None):
                continue
            errors = [f for f in vendor.findings if f.fails and f.path == op.source]
            if errors or not any(op.op_info):
                outcome.findings.extend(errors or (f for f in vendor.findings if f.fails))
                outcome.refusals.append(f"{op.type}: it has no definition without errors")
                continue
            for soc in sorted(filter(None, op.op_info)):
                is_built = not is_obsolete(soc, vendor.results.discover.socs.supported)
                if is_built and plan.selection.holds(op.type, soc):
                    _sync_config(outcome, vendor, context, op, soc, prune=prune)
        if outcome.changes and vendor.plan.route == "template":
            outcome.notes.append(
                f"{vendor.vendor.name} has no scripts/kernel/binary_script/, so its build derives "
                "its kernels from its definitions, and reads no binary config"
            )
        outcomes.append(outcome)
    if unmet:
        raise UsageError(f"{', '.join(unmet.values())}: not the folder of one AI Core op")
    return outcomes


def _sync_config(
    outcome: VendorSync, vendor: Checked, context: FixContext, op: Op, soc: Soc, *, prune: bool
) -> None:
    root, info = outcome.root, op.op_info[soc].op()
    # The root's name counts, since the root may be the op's folder.
    path, variant = (
        config_path(f"{root}/{op.folder}", soc, suffix).removeprefix(f"{root}/")
        for suffix in (CONFIG_SUFFIX, f"_apt{CONFIG_SUFFIX}")
    )
    files = context.index.sources.files.get(op.folder, ())
    beside = [p for p in files if parent_of(p) == parent_of(path) and p.endswith(".json")]
    path = variant if variant in beside and path not in beside else path
    shown, exists = shown_path(root, path), os.path.lexists(f"{root}/{path}")
    if beside and not exists:
        other = shown_path(root, beside[0])
        outcome.refusals.append(f"{shown}: {other} may be meant as it; rename or delete that")
        return
    try:
        mode = key_mode(context, path, op.type, soc)
        before = context.tree.read(path) if exists else None
        if before is None:
            text = new_config(info, mode, fold=vendor.plan.route == "template")
        else:
            text = decode_exactly(before, path)[0]
        old = ConfigDraft(text, path, info, mode)
        if old.config.op_type != op.type:
            outcome.refusals.append(f"{shown}: its op_type is not {op.type}")
            return
        new = synced(old, prune=prune)
    except NoRows as cause:
        outcome.refusals.append(f"{shown}: no entries can be derived, since {cause}")
        return
    except InputError as error:
        outcome.findings.append(replace(error.finding, path=error.finding.path or path))
        outcome.refusals.append(f"{shown}: a file cannot be read")
        return
    outcome.findings.extend(undecided(new))
    if not new.config.is_complete:
        outcome.refusals.append(f"{shown}: it has errors, or no entries")
        return
    text = new.document.text
    after = text.encode() if before is None else with_text(before, path, text)
    if after != before:
        outcome.changes.append(FileChange(f"{root}/{path}", before, after))
        if new.has_written_keys:
            outcome.notes.append(f"{shown}: see that each hand-written simplified_key still holds")
