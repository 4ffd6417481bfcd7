"""What every request passes first, and the limit on failed logins."""

from collections import Counter, deque

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY = 8192
_WIDER = 10  # so many times the attempts, for one address with any names, and one name from any addresses
_HEADERS = {
    # xterm.js writes styles of its own.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RequestChecks:
    """All that is not a plain read must come from one of the portal's own pages."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app
        if scope["type"] != "lifespan" and scope.get("method") not in ("GET", "HEAD"):
            headers = Headers(scope=scope)
            length = headers.get("content-length", "0")
            if headers.get("origin") != f"https://{headers.get('host')}":
                if scope["type"] == "websocket":
                    await send({"type": "websocket.close"})
                    return
                app = PlainTextResponse("This came from another site.", 403)
            elif "transfer-encoding" in headers or not length.isdigit() or int(length) > LARGEST_BODY:
                app = PlainTextResponse(f"A form may have {LARGEST_BODY} bytes.", 413)
        await app(scope, receive, marked)


class Attempts:
    """One is counted before its password is checked, so many at once gain nothing."""

    def __init__(self, most: int, seconds: float) -> None:
        self.most, self.seconds = most, seconds
        self.made, self.counts = deque[tuple[float, str, str]](), Counter[tuple[str | None, str | None]]()

    def _count(self, name: str, address: str, change: int) -> None:
        for key in ((name, address), (name, None), (None, address)):
            self.counts[key] += change
            if not self.counts[key]:
                del self.counts[key]

    def allow(self, name: str, address: str, now: float) -> bool:
        while self.made and self.made[0][0] <= now - self.seconds:
            self._count(*self.made.popleft()[1:], -1)
        widely = max(self.counts[name, None], self.counts[None, address])
        if self.counts[name, address] >= self.most or widely >= self.most * _WIDER:
            return False
        self.made.append((now, name, address))
        self._count(name, address, 1)
        return True

    def forgive(self, name: str, address: str) -> None:
        self._count(name, address, -self.counts[name, address])
        self.made = deque(each for each in self.made if each[1:] != (name, address))
