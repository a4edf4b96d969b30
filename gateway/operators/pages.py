"""Serves the console's files. They hold no data: the page gets everything from the operator protocol."""

import json
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from ..config.kinds import KINDS
from ..text.catalog import LANGUAGES, Entry, entries, topics

# Written out, because `mimetypes` reads the Windows registry, which often calls a script plain text.
CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}

POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",  # images in results come inline; a remote one is never fetched
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # with no policy allowed, no string can become markup
    "trusted-types 'none'",
)

HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",  # an upgrade must never pair old modules with new ones
}


def routes(page: str = "index.html") -> list[BaseRoute]:
    """The page at `/`, and its assets under `/console/`."""
    return [
        Route("/", lambda _: _serve(page)),
        Route("/console/catalog.js", _serve_catalog),
        Route("/console/{name}", lambda request: _serve(request.path_params["name"])),
    ]


def _serve_catalog(_: Request) -> Response:
    """The messages by language and code, and the kinds of connection. As a module, it precedes the page."""
    catalog = {language: _by_code(language) for language in LANGUAGES}
    kinds = {name: kind._asdict() for name, kind in KINDS.items()}
    module = f"export default {json.dumps(catalog)};\nexport const kinds = {json.dumps(kinds)};"
    return Response(module, headers=HEADERS, media_type=CONTENT_TYPES[".js"])


def _by_code(language: str) -> dict[str, Entry]:
    return {
        f"{topic}.{name}": entry for topic in topics() for name, entry in entries(language, topic).items()
    }


def _serve(name: str) -> Response:
    # The name is compared with the folder's own list, and never joined to a path.
    for asset in files(f"{__package__}.console").iterdir():
        if asset.name == name and (content_type := CONTENT_TYPES.get(PurePath(name).suffix)):
            return Response(asset.read_bytes(), headers=HEADERS, media_type=content_type)
    return Response("Not found.", 404, HEADERS, "text/plain")
