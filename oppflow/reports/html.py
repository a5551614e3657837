"""The HTML report."""

from html import escape

from oppflow.reports.record import RunRecord
from oppflow.reports.terminal import summary_text


def page(record: RunRecord) -> bytes:
    text = escape(summary_text(record, "index.html", colour=False))
    return f'<!doctype html><meta charset="utf-8"><title>oppflow</title><pre>{text}</pre>'.encode()
