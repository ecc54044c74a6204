"""The ASGI application: the API, the probes, the table page, and the check of origins."""

from functools import partial

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from .api import Api, json_response
from .backend import Backend
from .errors import Denial
from .openapi import document
from .settings import GatewaySettings
from .site import site_routes


def build_app(settings: GatewaySettings, backend: Backend, api: Api) -> Starlette:
    async def ready(_: Request) -> Response:
        await backend.check_health()
        return json_response({"ok": True})

    fixed = {"/healthz": {"ok": True}, "/openapi.json": document(api.operations)}
    routes = [Route(each.path, partial(api.handle, each), methods=[each.method]) for each in api.operations]
    routes += [Route(path, json_response(body), methods=["GET"]) for path, body in fixed.items()]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.origins,
        allow_methods=("GET", "POST"),
        allow_headers=("*",),  # Libraries add their own, such as Cache-Control and traceparent.
        expose_headers=("Craps-Replayed", "Retry-After"),
        max_age=7200,
    )
    app = Starlette(
        routes=[*routes, Route("/readyz", ready), *site_routes(settings)],
        middleware=[Middleware(_guard_origins, settings.origins), cors],
        exception_handlers={Denial: _refuse, HTTPException: _refuse, ClientDisconnect: _refuse},
    )
    app.router.redirect_slashes = False
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    denial = error if isinstance(error, Denial) else Denial("bad_request", "the request was cut short")
    headers = {"Craps-Replayed": "true"} if denial.replayed else {}
    if isinstance(error, HTTPException):
        code = "method_not_allowed" if error.status_code == 405 else "not_found"
        denial = Denial(code, "there is no such operation: see /openapi.json")
        headers.update(error.headers or {})
    if denial.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if denial.status in (429, 503):
        headers["Retry-After"] = "1"
    problem = {"code": denial.code, "message": denial.message, "details": denial.details}
    return json_response({"ok": False, "error": problem}, denial.status, headers)


def _guard_origins(app: ASGIApp, origins: tuple[str, ...]) -> ASGIApp:
    """Refuses pages on other sites. CORS alone would carry out some requests, and only hide the reply."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        origin = headers.get("origin")
        if (
            origin is None
            or not scope["path"].startswith("/v1/")  # A page's own scripts are asked for with an Origin.
            or origin in origins
            or origin.partition("://")[2] == headers.get("host")
            or headers.get("sec-fetch-site") == "same-origin"  # A proxy may have rewritten Host.
            # For plain HTTP. Another site's page must ask before it sends this header, and is refused.
            or "craps-client" in headers
        ):
            await app(scope, receive, send)
        else:
            denial = Denial("origin_not_allowed", "this page's origin is not in the gateway's --origins")
            await (await _refuse(Request(scope), denial))(scope, receive, send)

    return guarded
