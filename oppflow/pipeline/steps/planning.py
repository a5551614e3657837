"""A vendor's kernel plan, for every step and command that needs it."""

from oppflow.core.findings import Location, Severity
from oppflow.core.rules import Rule
from oppflow.core.work import Work
from oppflow.kernelplan.model import KernelPlan
from oppflow.pipeline.steps.state import Results
from oppflow.reports.phrases import plural
from oppflow.vendors.kinds import Kind

CONFIGS_UNREAD = Rule(
    "plan-configs-unread",
    Severity.INFO,
    finds="Binary configs or key inis in a project without `scripts/kernel/binary_script/`, once "
    "per vendor.",
    why="Such a project's build derives every kernel from the definitions, and reads neither file.",
    fix="change the definitions to change the kernels",
)


def kernel_plan(earlier: Results, work: Work) -> KernelPlan:
    """Call it after the convert step.

    A step that puts the plan in its result's `plan` spares later steps the work and the findings.
    """
    if earlier.plan is not None:
        return earlier.plan
    if earlier.discover.installed or not earlier.index.sources.cpp:
        return KernelPlan()
    from oppflow.kernelplan.project import plan_kernels

    plan, inventory = plan_kernels(work, earlier.index), earlier.discover.inventory
    unread = inventory.of(Kind.BINARY_CONFIG) + inventory.of(Kind.KEY_INI)
    if plan.route == "template" and plan.kernels and unread:
        message = "this project's build derives its kernels, so it ignores "
        message += f"{plural(len(unread), 'file')} of binary configs and key modes"
        work.findings.append(CONFIGS_UNREAD.at(Location("."), message, see=Location(unread[0])))
    return plan
