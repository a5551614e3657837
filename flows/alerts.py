"""Alerts, through Prefect's notification blocks.

The hook keeps no state, because after a crash it runs in another process than the build did.
"""

import asyncio
import inspect
import os
import re
from collections.abc import Sequence
from typing import Any

import msgspec
from prefect import Flow, State
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.client.schemas import FlowRun
from prefect.logging.loggers import flow_run_logger
from prefect.utilities.urls import url_for

from oppflow.core.findings import UsageError, printable
from oppflow.core.wording import plural
from oppflow.flows.child import cause_of
from oppflow.flows.outcome import name_for, record_of
from oppflow.pipeline.config import Alert, Event
from oppflow.pipeline.plan import Planner, Request
from oppflow.reports import phrases
from oppflow.reports.groups import new_findings, urgent_groups
from oppflow.reports.record import RunRecord
from oppflow.tasks.watcher import watcher

MAX_LISTED = 5
MAX_LINE = 300

_SUBJECTS: dict[Event, str] = {
    "crash": "crashed",
    "failure": "failed",
    "lost-support": "lost support",
    "new-findings": "has new findings",
}
"""The most serious first."""

_LAST_GOOD = "OPPFLOW_LAST_GOOD_ALERTS"

# A block may deliver to chat or mail, as Markdown, HTML or plain text, and no one escape suits
# them all. Look-alikes keep a file's content from becoming a tag, link, mention or placeholder.
_LOOK_ALIKES = str.maketrans("<>@`*{}", "‹›＠'∗｛｝")
_LINK = re.compile(r"(?<=\])(?=[(\[])|(?<=:)(?=//)")


def remember(alerts: Sequence[Alert]) -> None:
    """Keep the alerts for this process and its children, in case the configuration breaks later."""
    os.environ[_LAST_GOOD] = msgspec.json.encode(alerts).decode()


def send_alerts(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    record = record_of(state)
    events = _events(state, record)
    # A build of another ref is started by hand, and says nothing about the nightly build.
    if not events or flow_run.parameters.get("ref"):
        return
    log = flow_run_logger(flow_run, flow)
    for alert in _configured(flow_run.parameters.get("config")):
        if events.intersection(alert.when):
            try:
                _notify(alert.block, *_message(flow_run, state, record))
            except Exception as error:  # Each kind of block fails in its own ways.
                line = f"the alert to {alert.block} was not sent: {cause_of(error)}"
                log.warning("%s", line)
                watcher().say(line)
            else:
                log.info("Sent the alert to %s", alert.block)


def _events(state: State[Any], record: RunRecord | None) -> set[Event]:
    happened: dict[Event, bool] = {
        "failure": state.is_failed(),
        "crash": state.is_crashed(),
        "new-findings": bool(record and any(map(new_findings, phrases.built(record)))),
        "lost-support": _lost_support(record),
    }
    return {event for event in happened if happened[event]}


def _lost_support(record: RunRecord | None) -> bool:
    return bool(record and any(change.is_loss for v in record.vendors for change in v.changes))


def _configured(config: str | None) -> list[Alert]:
    try:
        return Planner(Request(config=config)).config.alerts
    except (UsageError, OSError):
        return msgspec.json.decode(os.environ.get(_LAST_GOOD, "[]"), type=list[Alert])


def _message(run: FlowRun, state: State[Any], record: RunRecord | None) -> tuple[str, str]:
    """The subject and the body."""
    events = _events(state, record)
    what = next(words for event, words in _SUBJECTS.items() if event in events)
    lines = (state.message or "").split("\n")[:MAX_LISTED]
    links: list[str] = []
    for vendor in phrases.built(record) if record else []:
        urgent = urgent_groups(vendor)
        losses = phrases.losses(vendor)
        if urgent or losses:
            tallies = filter(
                None, (phrases.tally(vendor.findings), phrases.finding_changes(vendor))
            )
            lines += ["", f"{vendor.name}: {'; '.join(tallies)}"]
        for f in (fault.finding for fault in urgent[:MAX_LISTED]):
            lines.append(f"- {phrases.one_line(f)}")
            # An alert about tonight's commits does not name those of earlier nights as well.
            if (blame := phrases.blame(f)) and (f.new or events == {"failure"}):
                lines.append(f"  {blame}")
        if urgent[MAX_LISTED:]:
            lines.append(f"- and {len(urgent) - MAX_LISTED:,} more")
        lines += [f"- {kind}: {text}" for kind, text in losses[:MAX_LISTED]]
        if losses[MAX_LISTED:]:
            lines.append(f"- and {plural(len(losses) - MAX_LISTED, 'more change')}")
        if vendor.links:
            blamed = [fault.finding for fault in urgent[:MAX_LISTED] if fault.finding.new]
            commits = [f.commit for f in blamed] + [change.commit for change in vendor.changes]
            links += (vendor.links.commit + commit.id for commit in commits if commit)
    body = "\n".join([*map(_escaped, lines), *list(dict.fromkeys(links))[: 2 * MAX_LISTED]])
    # The process that reports a crash knows the run only by the random name that it started with.
    subject = f"oppflow build {what}: {name_for(Request(**run.parameters))}"
    return _escaped(subject), f"{body}\n\n{url_for(run) or ''}".strip()


def _escaped(text: str) -> str:
    return _LINK.sub(" ", printable(text)[:MAX_LINE].translate(_LOOK_ALIKES))


def _notify(slug: str, subject: str, body: str) -> None:
    block = Block.load(slug)
    if not isinstance(block, NotificationBlock):
        raise ValueError("it is not a notification block")
    with block.raise_on_failure():
        # Prefect's own blocks send at once when called like this; others may be only async.
        if inspect.iscoroutine(sending := block.notify(body, subject)):
            asyncio.run(sending)
