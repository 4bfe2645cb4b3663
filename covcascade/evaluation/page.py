"""Building a self-contained HTML page. Plain strings are always escaped; only `Html` passes as it is."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from covcascade.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Html(str):
    """Markup that is already safe."""


def element(tag: str, *children: str, **attributes: str) -> Html:
    """`element("p", text, class_="note")`. A trailing underscore is dropped from attribute names."""
    named = "".join(f' {name.rstrip("_")}="{html.escape(value)}"' for name, value in attributes.items())
    body = "".join(child if isinstance(child, Html) else html.escape(child) for child in children)
    return Html(f"<{tag}{named}>" if tag in ("img", "meta") else f"<{tag}{named}>{body}</{tag}>")


def section(heading: str, *children: str) -> Html:
    return element("section", element("h2", heading), *children)


def note(text: str) -> Html:
    return element("p", text, class_="note")


def table(rows: Sequence[Sequence[str]]) -> Html:
    """A table whose first row is the headings."""
    head = element("tr", *(element("th", cell) for cell in rows[0]))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows[1:])
    return element("div", element("table", element("thead", head), element("tbody", *body)), class_="table")


def facts(named: Iterable[tuple[str, str]]) -> Html:
    """Names, each beside its value."""
    return element(
        "dl", *(part for name, text in named for part in (element("dt", name), element("dd", text)))
    )


def chart(figure: "Figure", description: str) -> Html:
    """A Matplotlib figure, embedded."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _embed(buffer, "image/svg+xml", description)


def picture(pixels: np.ndarray, description: str) -> Html:
    """An 8-bit picture, embedded."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90, subsampling=0)
    return _embed(buffer, "image/jpeg", description)


def gallery(captioned: Iterable[tuple[np.ndarray, str]], style: str = "") -> Html:
    """Pictures, small unless the style is "large", in rows, each over its caption."""
    figures = (
        element("figure", picture(pixels, caption), element("figcaption", caption))
        for pixels, caption in captioned
    )
    return element("div", *figures, class_=f"gallery {style}")


def write_page(path: str | Path, title: str, *children: str) -> None:
    style = resources.files("covcascade.evaluation").joinpath("page.css").read_text("utf-8")
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", Html(style)),
    )
    page = element("html", head, element("body", element("h1", title), *children), lang="en")
    with replacing(path) as draft:
        draft.write_text(f"<!doctype html>\n{page}\n", "utf-8", errors="replace")


def _embed(buffer: io.BytesIO, media_type: str, description: str) -> Html:
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return element("img", src=f"data:{media_type};base64,{encoded}", alt=description)
