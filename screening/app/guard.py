"""Keep out other web pages, which run in the same browser, and other users of the computer, who lack the key."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from screening.app.translation import site_language
from screening.core import language
from screening.core.language import Phrase, _

_POLICY = (
    "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'self'"
)
_STARTING = "/gradio_api/startup-events"  # Gradio calls this on itself; it tells nothing
_NO_KEY = Phrase("Open Screening by starting it again, or with the whole address that it printed, which holds its key.")


def _from_this_page(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if host.rsplit(":", 1)[0] not in ("127.0.0.1", "localhost"):  # another site's name, pointed at this computer
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    following_a_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return following_a_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


class Guard:
    """The key comes once in the address, and from then on in a cookie. The browser is told to load nothing remote."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app, self.key = app, key

    def _is_key(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), self.key.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        cookie = f"screening-{scope['server'][1]}"  # cookies are shared among a host's ports
        in_address = self._is_key(request.query_params.get("key", ""))

        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["content-security-policy"] = _POLICY
                headers["referrer-policy"] = "same-origin"
                if in_address:
                    headers.append("set-cookie", f"{cookie}={self.key}; Path=/; HttpOnly; SameSite=Lax")
                if scope["path"].startswith(("/gradio_api", "/clinic")):
                    headers["cache-control"] = "no-store"
            await send(message)

        if not _from_this_page(scope):
            await PlainTextResponse("Only the app's own page may ask.", 403)(scope, receive, send)
        elif in_address or self._is_key(request.cookies.get(cookie, "")) or scope["path"] == _STARTING:
            await self.app(scope, receive, with_policy)
        else:
            with language.using(site_language(request.headers.get("accept-language", ""))):
                await PlainTextResponse(_(_NO_KEY), 401)(scope, receive, send)
