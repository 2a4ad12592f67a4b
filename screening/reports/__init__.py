"""HTML for the app and for reports. Every value is escaped, and every picture is embedded."""

import base64
import io
import math
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import escape
from PIL import Image

from screening.core import language
from screening.core.language import Phrase, _
from screening.core.results import WORDS
from screening.profiles.profile import Profile

STYLE = (Path(__file__).parent / "style.css").read_text(encoding="utf-8")


def embedded(image: Image.Image) -> str:
    file = io.BytesIO()
    image.convert("RGB").save(file, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def percent(share: float) -> str:
    """Never rounded to a certainty."""
    if share > 0.999:
        return Phrase("over 99.9%")
    return Phrase("under 0.01%") if share < 0.0001 else f"{share:.{2 if share < 0.01 else 1}%}"


def _local_percent(share: float) -> str:
    return _(text) if isinstance(text := percent(share), Phrase) else language.digits(text)


def score(share: float) -> str:
    """Out of 100. It is rounded down, so that one below the threshold is never shown above it."""
    decimals = 2 if share < 0.01 else 1
    return f"{math.floor(share * 10 ** (decimals + 2) + 1e-9) / 10**decimals:.{decimals}f}"


def age(years: float) -> str:
    return f"{years:.2g}" if years < 2 else str(int(years))


@jinja2.pass_eval_context
def _translated(context: jinja2.nodes.EvalContext, message: str, /, **values: Any) -> str:
    """Unlike Jinja's own, it takes the message for text: a task's title or a table's words may come through it."""
    text = escape(_(message)) if context.autoescape else _(message)
    return text % values if values else text


templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(score=score, age=age, digits=language.digits, local_percent=_local_percent)
templates.filters.update(embedded=embedded, percent=percent, formatted=format)
templates.globals.update(_=_translated, language=language.current, WORDS=WORDS, STYLE=STYLE)


def render(template: str, **values: Any) -> str:
    # A file name need not be valid Unicode, but a page must.
    return templates.get_template(template).render(**values).encode(errors="replace").decode()


def card(profile: Profile, form: str = "html") -> str:
    """A profile's model card, as `html` or `md`."""
    text = render("card.md", profile=profile)
    if form == "md":
        return text
    from markdown_it import MarkdownIt

    # An imported profile's text must not become markup, links or remote pictures.
    markdown = MarkdownIt("zero").enable(["heading", "list", "table"])
    return f'<div class="page">{markdown.render(text)}</div>'
