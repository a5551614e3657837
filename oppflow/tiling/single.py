"""The tiling data of one op that a user names."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, did_you_mean, quoted
from oppflow.core.names import snake_case
from oppflow.core.rules import Rule
from oppflow.core.work import Work
from oppflow.tiling.choose import choose_contents
from oppflow.tiling.header import HeaderContents
from oppflow.tiling.host.registrations import Registered
from oppflow.tiling.places import by_folder
from oppflow.tiling.project import Project
from oppflow.tiling.targets import Target

NOT_FOUND = Rule(
    "tiling-not-found",
    Severity.ERROR,
    finds="An op that `oppflow tiling` is asked for, but whose sources hold no tiling data.",
    why="There is nothing to put in its header.",
    fix="check the op type, and give the project's root: another folder may register the op",
    fatal=True,
)
DIFFERS_BY_SOC = Rule(
    "tiling-differs-by-soc",
    Severity.WARNING,
    finds="An op whose SoCs need different headers, when `oppflow tiling` is given no SoC.",
    why="Only one is written, and kernels for the other SoCs would misread their tiling data.",
    fix="choose with --soc",
)
LEFT_OUT = Rule(
    "tiling-registered-left-out",
    Severity.INFO,
    finds="An op whose host registers a struct while its kernel chooses its own, when "
    "`oppflow tiling` is asked for its header.",
    why="As in CANN, the header then defines no struct, which could clash with the kernel's.",
    fix="nothing, unless the kernel should read the registered struct: then remove its "
    "REGISTER_TILING_DEFAULT",
)


class SingleOp:
    def __init__(self, work: Work, paths: Sequence[str], op_type: str, name: str = "") -> None:
        self._tree = work.tree
        self._project = Project(work, by_folder(paths), [Target(op_type, None, None, "")])
        self._op = self._project.places.find(op_type, name or snake_case(op_type))
        self._name = name or self._project.places.names(self._op)[0]
        self._found = list(work.findings)
        self.definition = self._op.source if self._op.is_defined else None

    def registered(self, soc: str | None) -> Registered:
        op = replace(self._op, kernel_files={soc: None})
        return self._project.job(op, self._name).groups[0].registered

    def contents(
        self, kernel_files: Mapping[str | None, str | None]
    ) -> tuple[HeaderContents | None, list[Finding]]:
        """One header for these SoCs, each with its `opFile`. With None comes an error."""
        chosen, findings = self._choose(kernel_files)
        if len(chosen) > 1 and (conflict := self.registered(None).fault):
            socs = _listed([soc for socs in chosen.values() for soc in socs])
            return None, [replace(conflict, op=self._op.type, help=f"choose with --soc: {socs}")]
        # A header with the registered structs is what a library would give.
        best = max(chosen, key=lambda contents: bool(contents.structs), default=None)
        if best and len(chosen) > 1:
            others = [soc for contents in chosen if contents != best for soc in chosen[contents]]
            message = f"this header suits {_listed(chosen[best])}, but not {_listed(others)}"
            findings = [finding for finding in findings if finding.soc not in others]
            findings.append(DIFFERS_BY_SOC.at(Location(self._op.source), message, op=self._op.type))
        if best and not best.structs:
            findings += self._left_out(chosen[best][0])
        faults = [*self._found, *self._project.faults()]
        if chosen:
            # A fault in a file that this op does not use is someone else's to fix.
            faults = [fault for fault in faults if fault.op == self._op.type]
        elif not any(finding.fails for finding in findings):
            findings.append(self._not_found())
        findings += faults
        failed = any(finding.fails for finding in findings)
        return None if failed else best, findings

    def _choose(
        self, kernel_files: Mapping[str | None, str | None]
    ) -> tuple[dict[HeaderContents, list[str | None]], list[Finding]]:
        op = replace(self._op, kernel_files=dict(kernel_files))
        if op.folder is None:
            return {}, []
        return choose_contents(self._tree, self._project.job(op, self._name))

    def _left_out(self, soc: str | None) -> list[Finding]:
        registered = self.registered(soc)
        if not (struct := next(iter(registered.definitions.values()), None)):
            return []
        message = f"{quoted(struct.name)} is not in the header: the kernel chooses its own struct"
        return [LEFT_OUT.at(struct.location, message, op=self._op.type)]

    def _not_found(self) -> Finding:
        op = self._op
        others = {other.type for other in self._project.places.ops} - {op.type}
        hint = "" if op.is_defined else did_you_mean(op.type, others)
        message = f"the sources hold no tiling data for {quoted(op.type)}"
        return NOT_FOUND.at(Location(op.source or "."), message, op=op.type, help=hint)


def _listed(socs: list[str | None]) -> str:
    return ", ".join(sorted(map(str, socs)))
