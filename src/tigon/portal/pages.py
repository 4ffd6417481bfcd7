"""The routes."""

import asyncio
import contextlib
import json
import secrets
import time
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import jinja2
from fastapi import APIRouter, Depends, FastAPI, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.requests import HTTPConnection
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.slurm.own_jobs import WAITING

from . import chart
from .middleware import Attempts, RequestChecks
from .sessions import LoggedOut, Session, Sessions, message
from .settings import Settings

COOKIE = "__Host-session"
_HERE = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["moment"] = lambda seconds: time.strftime("%a %-d %b, %H:%M", time.localtime(seconds))
_TEMPLATES.filters["hours"] = lambda value: f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 3}f}"
routes = APIRouter()


def _session(request: HTTPConnection) -> Session | None:
    sessions: Sessions = request.app.state.sessions
    return sessions.open.get(request.cookies.get(COOKIE, ""))


def _page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    common = {"cluster": request.app.state.settings.cluster, "session": _session(request), "path": request.url.path}
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(common | values), status)


def _go(path: str) -> Response:
    return RedirectResponse(path, 303)


def _fits(session: Session, token: object) -> bool:
    return secrets.compare_digest(str(token).encode(errors="replace"), session.csrf.encode())


async def _form(request: Request) -> dict[str, str]:
    return {key: value for key, value in (await request.form()).items() if isinstance(value, str)}


async def _logged_in(request: Request) -> Session:
    if not (session := _session(request)):
        raise LoggedOut
    if request.method == "POST" and not _fits(session, (await _form(request)).get("csrf")):
        raise HTTPException(403, "That page was out of date. Go back, and load it again.")
    return session


User = Annotated[Session, Depends(_logged_in)]


@routes.get("/login")
async def login_form(request: Request) -> Response:
    return _go("/") if _session(request) else _page(request, "login")


@routes.post("/login")
async def login(request: Request) -> Response:
    form, state, address = await _form(request), request.app.state, request.client.host if request.client else ""
    name = form.get("user", "").strip()[:100]
    if not state.attempts.allow(name.lower(), address, time.monotonic()):
        wait = -(-state.settings.attempts_time // 60)
        return _page(request, "login", 429, name=name, error=f"Too many failed attempts. Try again in {wait} min.")
    if not (token := await state.sessions.log_in(name, form.get("password", ""), address)):
        return _page(request, "login", 401, name=name, error="That name and password do not fit.")
    state.attempts.forgive(name.lower(), address)
    state.sessions.end(request.cookies.get(COOKIE, ""))
    (response := _go("/")).set_cookie(COOKIE, token, secure=True, httponly=True, samesite="lax")
    return response


@routes.post("/logout")
async def logout(request: Request, _: User) -> Response:
    raise LoggedOut


@routes.get("/")
async def overview(request: Request, user: User) -> Response:
    return _page(request, "overview", seen=await user.ask("overview"))


@routes.get("/new")
async def request_form(request: Request, user: User) -> Response:
    return _page(request, "new", offered=await user.ask("choices"), form={})


@routes.post("/new")
async def submit(request: Request, user: User) -> Response:
    form = await _form(request)
    try:
        return _go(f"/jobs/{int(await user.ask('request', form=form))}")
    except BadInput as error:
        return _page(request, "new", 422, offered=await user.ask("choices"), form=form, error=str(error))


async def _job_page(request: Request, user: Session, number: str, template: str = "job", **more: Any) -> Response:
    if not (job := await user.ask("job", number=number)):
        raise HTTPException(404, "You have no such job. Slurm forgets one a few minutes after its end.")
    return _page(request, template, job=job, **more)


@routes.get("/jobs/{number}")
async def job(request: Request, user: User, number: str) -> Response:
    return await _job_page(request, user, number)


@routes.post("/jobs/{number}/end")
async def end(request: Request, user: User, number: str) -> Response:
    await user.ask("end", number=number, waiting=(await _form(request)).get("waiting") == "yes")
    return _go("/" if number.endswith(WAITING) else f"/jobs/{quote(number, safe='+')}")


@routes.post("/jobs/{number}/save")
async def save(request: Request, user: User, number: str) -> Response:
    name = (await _form(request)).get("name", "")
    try:
        await user.ask("save", 3700, number=number, name=name)
    except BadInput as error:
        return await _job_page(request, user, number, status=422, error=str(error))
    return await _job_page(request, user, number, notice=f"Saved as your image {name}.")


@routes.get("/jobs/{number}/terminal")
async def terminal(request: Request, user: User, number: str) -> Response:
    return await _job_page(request, user, number, "terminal")


@routes.websocket("/jobs/{number}/socket")
async def terminal_socket(socket: WebSocket, number: str) -> None:
    """The page's first message is its token, which so stays out of any address."""
    if not (user := _session(socket)):
        await socket.close()
        return
    await socket.accept()
    with contextlib.suppress(WebSocketDisconnect, OSError, KeyError, RuntimeError, LoggedOut):
        if _fits(user, await asyncio.wait_for(socket.receive_text(), 30)):
            try:
                async with user.opened("terminal", number=number) as (_, stream):
                    await _relay(socket, *stream)
            except (BadInput, Failed) as error:
                await socket.send_bytes(f"{error}\r\n".encode())
        await socket.close()


async def _relay(socket: WebSocket, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def inwards() -> None:
        while True:
            writer.write(message(**json.loads(await socket.receive_text())))
            await writer.drain()

    async def outwards() -> None:
        while data := await reader.read(2**16):
            await socket.send_bytes(data)

    both = [asyncio.create_task(each()) for each in (inwards, outwards)]
    try:
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in both:
            task.cancel()
        await asyncio.gather(*both, return_exceptions=True)


@routes.get("/usage")
async def usage(request: Request, user: User) -> Response:
    days = await user.ask("usage")
    charts = {key: chart.bars([day[key] for day in days]) for key in ("core_hours", "vm_hours")}
    return _page(request, "usage", days=days, charts=charts, width=chart.WIDTH, height=chart.HEIGHT)


async def _logged_out(request: Request, _: Exception) -> Response:
    request.app.state.sessions.end(request.cookies.get(COOKIE, ""))
    (response := _go("/login")).delete_cookie(COOKIE, secure=True, httponly=True)
    return response


async def _trouble(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _page(request, "trouble", error.status_code, error=error.detail)
    return _page(request, "trouble", 422 if isinstance(error, BadInput) else 503, error=str(error))


def application(settings: Settings) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.settings, app.state.sessions = settings, Sessions(settings)
    app.state.attempts = Attempts(settings.attempts, settings.attempts_time)
    app.include_router(routes)
    app.mount("/static", StaticFiles(directory=_HERE / "static"))
    app.mount("/xterm", StaticFiles(directory=settings.xterm))
    app.add_middleware(RequestChecks)
    app.add_exception_handler(LoggedOut, _logged_out)
    for kind in (BadInput, Failed, HTTPException):
        app.add_exception_handler(kind, _trouble)
    return app
