"""A vendor's kernel plan, for every step and command that needs it."""

from oppflow.core.wording import plural
from oppflow.core.work import Work
from oppflow.kernelplan.model import KernelPlan
from oppflow.pipeline.steps.state import Results
from oppflow.vendors.kinds import Kind


def kernel_plan(earlier: Results, work: Work) -> KernelPlan:
    """Call it after the convert step. Once the keys step has run, this is that step's plan."""
    if earlier.keys.plan is not None:
        return earlier.keys.plan
    if earlier.discover.installed or not earlier.index.sources.cpp:
        return KernelPlan()
    from oppflow.kernelplan.project import plan_kernels

    plan = plan_kernels(work, earlier.index, earlier.discover.socs.supported)
    inventory = earlier.discover.inventory
    unread = inventory.of(Kind.BINARY_CONFIG) + inventory.of(Kind.KEY_INI)
    if plan.route == "template" and plan.kernels and unread:
        plan.notes.append(
            "A project without scripts/kernel/binary_script/ derives its kernels from its "
            "definitions: its build reads no binary config or key ini, and this one has "
            f"{plural(len(unread), 'such file')}."
        )
    return plan
