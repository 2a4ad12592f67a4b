"""Keep other web pages out. They run in the same browser, so listening on loopback alone is not enough."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'self'"
)


def _allowed(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if host.rsplit(":", 1)[0] not in ("127.0.0.1", "localhost"):  # another site's name, pointed at this computer
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    following_a_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return following_a_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


class OnlyThisPage:
    """Refuses requests made by other origins, and tells the browser to load nothing from elsewhere."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["content-security-policy"] = _POLICY
                if scope["path"].startswith("/gradio_api"):
                    headers["cache-control"] = "no-store"
            await send(message)

        if scope["type"] == "lifespan" or _allowed(scope):
            await self.app(scope, receive, with_policy)
        else:
            await PlainTextResponse("Only the app's own page may ask.", 403)(scope, receive, send)
