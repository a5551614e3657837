"""The last task of a build."""

import re

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from oppflow.core.outputs import digest
from oppflow.pipeline.build import Build
from oppflow.reports import markdown, phrases, tables
from oppflow.reports.record import RunRecord
from oppflow.reports.terminal import summary_text
from oppflow.tasks.base import announce, build_task
from oppflow.tasks.watcher import watcher

SUMMARY_KEY = "build-summary"

# The UI's table does not wrap, and shows about 85 characters in a window of 1280 px. So the
# message follows a short form of the place, "at", and the whole place comes later.
_COLUMNS = ("severity", "at", "message", "state", "op", "place", "commit", "rule", "help")
_AT_LENGTH = 22
_NO_ROWS = [{"message": "no findings"}]


@build_task("reports", run_name="reports")
def write_reports(build: Build) -> RunRecord:
    """Write the run record and the reports, and attach a summary and each vendor's tables."""
    record = build.finish()
    watcher().built(record)
    get_run_logger().info("%s", summary_text(record, build.report_path, colour=False).rstrip())
    try:
        _attach(record, build.summaries, has_keys=not build.plan.ref)
    except Exception as error:  # The build is over, and on disk, whatever the server does.
        announce(f"the Prefect server did not take the run's artifacts: {error!r}")
    return record


def table_key(vendor: str, table: str = "findings") -> str:
    """Keys allow only a-z, 0-9 and dashes. A name with other characters gets a digest."""
    plain = re.sub(r"[^a-z0-9]", "-", vendor.lower())
    if re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", vendor):
        return f"{table}-{plain}"
    return f"{table}-{plain}--{digest(vendor.encode()).hex()[:8]}"


def _table_row(row: dict[str, str]) -> dict[str, str]:
    at = row["place"].rpartition("/")[2]
    if len(at) > _AT_LENGTH:
        # The start of a file's name tells the op, and the end its kind and the line.
        half = _AT_LENGTH // 2
        at = f"{at[: half - 1]}…{at[-half:]}"
    cells = row | {"at": at}
    return {name: cells[name] for name in _COLUMNS}


def _attach(record: RunRecord, summaries: dict[str, tables.Summaries], *, has_keys: bool) -> None:
    """The UI shows the latest artifact of each key, so a build of another ref uses no keys."""

    def key(name: str) -> str | None:
        return name if has_keys else None

    for vendor in phrases.built(record):
        rows = list(map(_table_row, tables.artifact_rows(vendor)))
        # Descriptions are Markdown, in which only a code span is sure to stay text.
        name = vendor.name.replace("`", "'")
        description = f"`{name}` {vendor.status}: {phrases.tally(vendor.findings)}"
        create_table_artifact(rows or _NO_ROWS, key(table_key(vendor.name)), description)
        for by, counts in summaries[vendor.name].items():
            if shown := counts[: tables.MAX_ARTIFACT_ROWS]:
                description = f"`{name}`: findings by {by}, worst first"
                if len(shown) < len(counts):
                    description += f"; `by_{by}.csv` has all {len(counts):,} rows"
                create_table_artifact(shown, key(table_key(vendor.name, f"by-{by}")), description)
    description = "The verdict, what changed, and what to fix first"
    create_markdown_artifact(markdown.summary(record), key(SUMMARY_KEY), description)
