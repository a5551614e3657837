"""Counts, lists and durations, in the words that all messages use."""

import re
from collections.abc import Iterable, Sequence


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counted(*counts: tuple[int, str]) -> str:
    """`counted((2, "op"), (0, "kernel"), (1, "header"))` is "2 ops, 1 header"."""
    return ", ".join(plural(count, noun) for count, noun in counts if count)


def item_count(count: int) -> str:
    return "1 item" if count == 1 else f"{count} items"


def with_count(text: str, count: int) -> str:
    """The text of a fault that one file has `count` times."""
    return f"{text} ({count} times)" if count > 1 else text


def without_counts(message: str) -> str:
    """The message without what `with_count` added."""
    return re.sub(r" \(\d+ times\)", "", message)


def some(names: Sequence[str], limit: int) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def op_on_socs(op: str | None, socs: Iterable[str | None]) -> str:
    """Such as "Scale on ascend910b, ascend950"; either half may be missing."""
    return " on ".join(filter(None, (op, ", ".join(filter(None, socs)))))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    if seconds < 3600:
        return "{} min {} s".format(*divmod(round(seconds), 60))
    return "{} h {} min".format(*divmod(round(seconds / 60), 60))


def ending(status: int) -> str:
    """How a process ended, from its return code."""
    return f"signal {-status}" if status < 0 else f"exit status {status}"


def with_hint(message: str, hint: str) -> str:
    return f"{message}; {hint}" if hint else message


def short_id(commit: str) -> str:
    return commit[:12]
