"""What never changes while the service runs: the dashboard's files, and the API's description."""

from pathlib import Path

import msgspec

from stormrec.service.openapi import describe
from stormrec.service.replies import Page
from stormrec.service.routes import ROUTES

JSON = b"application/json"

_MEDIA_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".svg": b"image/svg+xml",
}


def load_pages() -> dict[str, Page]:
    """By path. No request ever names a file."""
    pages = {
        f"/static/{file.name}": Page(_MEDIA_TYPES[file.suffix], file.read_bytes())
        for file in (Path(__file__).parent / "static").iterdir()
        if file.suffix in _MEDIA_TYPES
    }
    pages["/"] = pages["/docs"] = pages.pop("/static/index.html")
    pages["/openapi.json"] = Page(JSON, msgspec.json.encode(describe(ROUTES)))
    return pages
