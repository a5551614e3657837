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


def web_address(url: str) -> str:
    """Empty unless it is https: other schemes can run code."""
    return url if url.startswith("https://") else ""


def web_link(url: str, *content: Content) -> Html:
    """The content alone, if `url` is no `web_address`."""
    return tag("a", content, href=url) if web_address(url) else joined(content)


def joined(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return Html(escape(printable(content)))
    return Html("".join(map(joined, content)))
