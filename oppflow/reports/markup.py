"""HTML that is safe by construction: text is escaped unless `tag` made it."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from oppflow.core.findings import printable


class Html(str):
    """Finished markup."""


Content: TypeAlias = "str | Iterable[Content]"


def tag(selector: str, *content: Content, **attributes: str | int) -> Html:
    """`tag("a.more", "next", aria_label="x")` is `<a class="more" aria-label="x">next</a>`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    pairs = "".join(
        f' {key.replace("_", "-")}="{joined(str(value))}"' for key, value in attributes.items()
    )
    return Html(f"<{name}{pairs}>{joined(content)}</{name}>")


def joined(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return Html(escape(printable(content)))
    return Html("".join(map(joined, content)))
