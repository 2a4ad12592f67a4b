"""The page in the site's language. Gradio builds it once, in English, so its description is translated as it opens."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from screening import settings
from screening.core import language
from screening.core.errors import ScreeningError
from screening.core.language import _

_SHOW_THEIR_VALUE = ("button", "downloadbutton", "html", "markdown")
_makers: dict[str, Callable[[], str]] = {}  # by the text that each made


def remade(make: Callable[..., str], *arguments: Any) -> str:
    """For a component's text that is put together, and so is in no catalogue: it is made again for each page."""
    text = make(*arguments)
    _makers[text] = partial(make, *arguments)
    return text


def site_language(accepted: str = "") -> str:
    try:
        return language.choose(settings.load().language, accepted)
    except ScreeningError:  # the page will say what is wrong
        return language.choose("", accepted)


class Translator:
    """The panels are answered in each request's language. Gradio's queue and our threads follow the latest page."""

    def __init__(self, app: ASGIApp, page: gr.Blocks) -> None:
        self.app, self.page, self._english = app, page, page.config["components"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path != "/" and not path.startswith("/clinic"):
            return await self.app(scope, receive, send)
        accepted = Headers(scope=scope).get("accept-language", "")
        with language.using(code := site_language(accepted)):
            if path == "/" and accepted:  # Gradio's own check that it is running names no language
                language.use(code)
                self.page.config["components"] = [_translated(component) for component in self._english]
                self.page.config["i18n_translations"] = _upload_words(accepted)
            await self.app(scope, receive, send)


def _translated(component: dict[str, Any]) -> dict[str, Any]:
    def shown(text: str) -> str:
        return _makers[text]() if text in _makers else _(text)

    props = dict(component["props"])
    names = ["label", "info", "placeholder", *(["value"] if component["type"] in _SHOW_THEIR_VALUE else [])]
    for name in names:
        if isinstance(props.get(name), str):
            props[name] = shown(props[name])
    if props.get("choices"):
        props["choices"] = [(shown(title), value) for title, value in props["choices"]]
    return component | {"props": props}


def _upload_words(accepted: str) -> dict[str, dict[str, str]]:
    """Gradio's own words follow the browser, so ours are given under the browser's language."""
    words = {
        "upload_text.drop_file": _("Drop File Here"),
        "common.or": _("or"),
        "upload_text.click_to_upload": _("Click to Upload"),
    }
    favourite = accepted.split(",")[0]
    return dict.fromkeys((favourite, favourite.split("-")[0], language.ENGLISH), words)
