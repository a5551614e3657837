"""Run the project's own build for each SoC, and make what it stages the vendor's package."""

from collections.abc import Sequence

from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc
from oppflow.core.wording import plural, some
from oppflow.core.work import silently
from oppflow.kernelplan.model import PlannedKernel
from oppflow.pipeline.compiling.command import BuildCommand
from oppflow.pipeline.compiling.kept import KeptPackages
from oppflow.pipeline.compiling.outcomes import bypassed, compile_record, kernel_findings
from oppflow.pipeline.compiling.products import BuildFolders
from oppflow.pipeline.config import CompileSettings
from oppflow.pipeline.plan import Plan
from oppflow.pipeline.steps.planning import kernel_plan
from oppflow.pipeline.steps.staged import STAGED_STALE, carry_package, check_libraries
from oppflow.pipeline.steps.state import CompileResult, Results
from oppflow.publish.carry_over import OUTPUT_DAMAGED
from oppflow.publish.compiled import CompiledPackages
from oppflow.publish.manifest import read_manifest
from oppflow.reports import phrases
from oppflow.work.cached_work import CachedWork

NO_SOCS = Rule(
    "compile-no-socs",
    Severity.ERROR,
    finds="A vendor with a `compile` setting without SoCs, for which no kernel is planned.",
    why="The command runs once for each SoC, so it would never run.",
    fix="list the SoCs in the setting's `socs`",
    fatal=True,
)

_NAMES_SHOWN = 3


def run(
    earlier: Results, work: CachedWork, plan: Plan, dry_run: Results, errors: list[Finding]
) -> CompileResult:
    """`dry_run` and `errors` come from running the other steps on the sources alone."""
    vendor, settings = earlier.vendor, earlier.vendor.config.compile
    assert settings
    # Only the build knows all that it reads: the toolkit, for example, is not tracked here.
    work.is_repeatable = False
    if errors and not plan.keep_going:
        summary = f"not compiled, because of {plural(len(errors), 'error')} in the sources"
        return CompileResult(summary=summary)
    kernels = kernel_plan(dry_run, work).kernels
    socs = settings.socs or sorted({kernel.soc for kernel in kernels})
    if not socs:
        raise NO_SOCS.error(Location("."), "no kernel is planned, so no SoC is known to build for")
    planned = {s: [k for k in kernels if k.soc == s] for s in socs if plan.selection.holds(None, s)}
    if not planned:
        return CompileResult(summary="not compiled for the selected SoCs")

    kept = KeptPackages(plan.out, vendor.name, work.stamps)
    kept.clear()
    socs = [soc for soc in socs if soc in planned or _stays(soc, kept, plan.out, vendor.name)]
    result = _compile(earlier, work, plan, settings, planned, kept)
    if result.socs != list(planned):
        # Without one of its SoCs there is no package to check, nor to compare with the plan.
        return replace(result, socs=[])
    work.progress = silently  # The progress of this step counts kernels only.
    return _with_package(result, earlier, work, kept, socs, plan)


def _stays(soc: Soc, kept: KeptPackages, out: str, vendor: str) -> bool:
    """Whether a SoC that this run does not compile has a published build to keep."""
    if kept.has_published(soc):
        return True
    files = read_manifest(out, vendor).files
    if any(tag.soc == soc and path.endswith(".o") for path, tag in files.items()):
        message = f"the build for {soc} has to stay in the package, but the cache has no sound copy"
        raise OUTPUT_DAMAGED.error(Location("."), message)
    return False


def _compile(
    earlier: Results,
    work: CachedWork,
    plan: Plan,
    settings: CompileSettings,
    planned: dict[Soc, list[PlannedKernel]],
    kept: KeptPackages,
) -> CompileResult:
    """A SoC that fails does not stop the next, whose kernels are then cached for the next run."""
    vendor, total = earlier.vendor, sum(map(len, planned.values()))
    command = BuildCommand(
        vendor, settings, plan, lambda done: work.progress(done, max(done, total))
    )
    outcomes, staged = {}, []
    work.progress(0, total)
    for soc, kernels in planned.items():
        folders = BuildFolders(vendor.root, vendor.name, settings.package)
        outcomes[soc], failure = command.run(soc)
        work.findings += kernel_findings(soc, outcomes[soc], kernels)
        if failure:
            work.findings.append(failure)
            continue
        try:
            products = folders.products(soc)
        except InputError as error:
            work.findings.append(replace(error.finding, soc=soc, see=command.output(soc)))
            continue
        kept.keep(soc, products)
        work.findings += bypassed(soc, products.files, outcomes[soc], kernels)
        staged.append(soc)
    record = compile_record(outcomes, total)
    work.rebuilt["the build command always runs"] += planned
    notes = list(dict.fromkeys(command.problems))
    return CompileResult(record, staged, outcomes, summary=phrases.compiled(record), notes=notes)


def _with_package(
    result: CompileResult,
    earlier: Results,
    work: CachedWork,
    kept: KeptPackages,
    socs: Sequence[Soc],
    plan: Plan,
) -> CompileResult:
    vendor = earlier.vendor
    packages = CompiledPackages(vendor.name, kept.merge(socs))
    # These patterns choose among the sources. They say nothing of what the build made.
    unfiltered = replace(vendor, config=replace(vendor.config, include=[], exclude=[]))
    carried = carry_package(replace(earlier, vendor=unfiltered), work, kept.merged)
    assert carried.package
    for package in packages.packages:
        if package.differing:
            op_info = [info for info in carried.package.op_info if info.soc in (package.soc, None)]
            check_libraries(work, kept.folder(package.soc), op_info, sorted(package.paths))
    # Nothing is stale here. Absent ops are listed, and the keys step reports absent kernels.
    work.findings = [f for f in work.findings if f.rule != STAGED_STALE.name or not f.subject]
    return replace(
        result,
        packages=packages,
        contents=carried.contents,
        package=carried.package,
        omitted=carried.omitted,
        notes=result.notes
        + _notes(packages, archive=vendor.archive, has_ops=bool(plan.selection.ops)),
    )


def _notes(packages: CompiledPackages, *, archive: bool, has_ops: bool) -> list[str]:
    notes = []
    if differing := [quoted(path, 200) for path in packages.differing]:
        notes.append(
            f"each SoC has a package of its own in packages/{packages.vendor}/, because their "
            f"builds differ in {some(differing, _NAMES_SHOWN)}"
        )
        notes += ["separate packages get no archive"] if archive else []
    if without := [package.soc for package in packages.packages if not package.installers]:
        notes.append(
            f"the build for {', '.join(without)} left no .run file in build_out/ or build/"
        )
    if has_ops:
        notes.append("--op does not narrow a vendor that is compiled")
    return notes
