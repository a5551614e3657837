"""A vendor's record as pandas tables."""

from collections.abc import Sequence

import pandas as pd
from msgspec.structs import astuple

from oppflow.core.findings import Finding, Severity
from oppflow.reports import phrases
from oppflow.reports.record import KernelCount, OpRecord, VendorRecord

_FINDING_COLUMNS = (
    *("vendor", "severity", "rule", "op", "soc", "path", "line", "message"),
    *("help", "see", "source", "baselined", "subject"),
)
_KINDS = {"errors": Severity.ERROR, "warnings": Severity.WARNING, "info": Severity.INFO}


def findings(vendor: VendorRecord) -> pd.DataFrame:
    """A row per finding, errors first. Whether it is new is left out: that changes by itself."""

    def row(f: Finding) -> tuple[object, ...]:
        what = (vendor.name, f.severity.value, f.rule, f.op or "", f.soc or "", f.path, f.line)
        text = f.message, f.help, str(f.see or ""), phrases.source_line(f)
        return *what, *text, f.baselined, f.subject

    ordered = sorted(vendor.findings, key=lambda finding: phrases.urgency(finding)[:2])
    return pd.DataFrame(map(row, ordered), columns=_FINDING_COLUMNS, dtype=object)


def counts(findings: pd.DataFrame, by: str) -> pd.DataFrame:
    """The findings of each severity for each value of a column, worst first."""
    baselined = findings["baselined"].astype(bool)
    flags = {name: findings["severity"].eq(kind) & ~baselined for name, kind in _KINDS.items()}
    table = pd.DataFrame({**flags, "baselined": baselined}).groupby(findings[by]).sum()
    table["total"] = table.sum(axis="columns")
    return table.sort_values(list(table.columns), ascending=False, kind="stable").reset_index()


def support_matrix(ops: Sequence[OpRecord]) -> pd.DataFrame:
    """Op by SoC. A cell holds the dtypes, "yes" if the op names none, and nothing if absent."""
    cells = pd.DataFrame(
        [(op.name, op.soc, " ".join(op.dtypes) or "yes") for op in ops],
        columns=["op", "soc", "dtypes"],
        dtype=object,
    )
    matrix = cells.drop_duplicates(["op", "soc"]).pivot(index="op", columns="soc", values="dtypes")
    return matrix.fillna("").reset_index(allow_duplicates=True)


def kernels(vendor: VendorRecord) -> pd.DataFrame:
    rows = map(astuple, vendor.kernel_counts)
    return pd.DataFrame(rows, columns=KernelCount.__struct_fields__, dtype=object)


def torch_functions(vendor: VendorRecord) -> pd.DataFrame:
    rows = [(op, name) for op, names in sorted(vendor.torch_functions.items()) for name in names]
    return pd.DataFrame(rows, columns=["op", "torch_function"], dtype=object)
