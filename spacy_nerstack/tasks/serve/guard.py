"""Who may ask the server, and how much."""

import base64
import hmac
import ipaddress
import json
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_origin(request: Request, *, on_loopback: bool) -> None:
    """A web page could reach loopback under a name of its own, or post to it blindly."""
    host = request.headers.get("host", "")
    name, _, port = host.rpartition(":")
    if on_loopback and not is_loopback(name if port.isdigit() else host):
        raise HTTPException(403, "This server answers only as localhost, 127.0.0.1 or [::1].")
    if "origin" in request.headers:
        raise HTTPException(403, "This server answers programs, and not web pages.")


def has_key(request: Request, key: str | None) -> bool:
    """Whether none is needed, or it is the bearer token or the password of basic authentication."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    secret = given.strip().encode("latin-1")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            secret = base64.b64decode(secret).partition(b":")[2]
    return key is None or hmac.compare_digest(secret, key.encode())


async def read_body(request: Request, limit: int) -> bytearray:
    too_large = HTTPException(413, f"The body is over {limit >> 20} MB. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The body is cut short.") from None
    return body


def parse_object(body: bytearray) -> dict[str, Any]:
    try:
        parsed = json.loads(body)
    except ValueError, RecursionError:
        parsed = None
    if not isinstance(parsed, dict):
        raise HTTPException(400, "The body is not a JSON object.")
    return parsed
