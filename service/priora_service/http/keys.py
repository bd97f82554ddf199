"""Who may call what: API keys, and the protection of a service that has none yet."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from typing import get_args
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from priora.config.service import Keyless
from priora.errors import DatabaseUnavailable
from priora.store.keys import Scope, digest
from priora_service.live.worker import Worker

STATIC = "/static/"
_PUBLIC = {"/", "/health/live", "/health/ready", "/docs", "/openapi.json"}
_RANKS = {scope: rank for rank, scope in enumerate(get_args(Scope))}
_ADVICE = "`priora keys create NAME` makes one"
_FORWARDING = frozenset([b"forwarded", b"x-forwarded-for", b"x-real-ip"])
_forwarded_for = re.compile(r"(?:^|[,;])\s*for=([^,;]*)", re.IGNORECASE).findall


def is_public(path: str) -> bool:
    """Whether a path needs no key: the probes, and pages that hold no data."""
    return path in _PUBLIC or path.startswith(STATIC)


def authorize(worker: Worker, lines: Sequence[tuple[bytes, bytes]], needed: Scope) -> None:
    """Raise unless a request with these header lines may do what needs this scope."""
    if worker.key_scopes is None:
        raise DatabaseUnavailable("the database is unavailable, and the API keys have not been read yet")
    if needed != "read" and worker.key_age > worker.settings.key_max_age:
        cause = f"the API keys were last confirmed {worker.key_age:.0f} seconds ago, so writes are refused"
        raise DatabaseUnavailable(f"the database is unavailable: {cause}")
    headers = dict(lines)
    if not worker.has_had_keys and worker.settings.keyless != "closed":
        if worker.settings.keyless == "local" and not _FORWARDING.isdisjoint(headers):
            _refuse_other_machines(lines)
        return _refuse_other_sites(headers, worker.settings.keyless)
    kind, _, token = headers.get(b"authorization", b"").partition(b" ")
    secret = (token if kind.lower() == b"bearer" else headers.get(b"x-api-key", b"")).strip()
    scope = worker.key_scopes.get(digest(secret.decode("latin-1")))
    if scope is None:
        detail = "this API key is unknown or revoked" if secret else "send Authorization: Bearer KEY"
        raise HTTPException(HTTPStatus.UNAUTHORIZED, f"{detail}; {_ADVICE}", {"WWW-Authenticate": "Bearer"})
    if _RANKS[scope] < _RANKS[needed]:
        raise HTTPException(HTTPStatus.FORBIDDEN, f"this needs the {needed} scope; the key has {scope}")
    return None


def _refuse_other_machines(lines: Sequence[tuple[bytes, bytes]]) -> None:
    """Keep out whoever comes through a proxy on this machine, to which every request seems local."""
    for name, value in lines:
        if name in _FORWARDING:
            text = value.decode("latin-1")
            clients = _forwarded_for(text) if name == b"forwarded" else text.split(",")
            if not all(map(is_loopback, clients)):
                problem = "a request that a proxy forwards from another machine needs an API key"
                advice = f"{_ADVICE}, or serve with `--keyless open` to let anyone in"
                raise HTTPException(HTTPStatus.FORBIDDEN, f"{problem}; {advice}")


def is_loopback(client: str) -> bool:
    """Whether an address, which may have quotes, brackets and a port, is this machine."""
    client = client.strip(' \t"')
    with suppress(ValueError):
        is_bare = client.count(":") > 1 and "[" not in client
        address = ipaddress.ip_address(client if is_bare else urlsplit(f"//{client}").hostname or "")
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return False


def _refuse_other_sites(headers: Mapping[bytes, bytes], keyless: Keyless) -> None:
    """Keep web pages out. One in the user's browser can reach loopback, directly or by DNS rebinding."""
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    site = headers.get(b"sec-fetch-site", b"none")
    if (origin and origin.partition(b"://")[2] != host) or site not in (b"none", b"same-origin"):
        raise HTTPException(HTTPStatus.FORBIDDEN, f"a request from another site needs an API key; {_ADVICE}")
    is_browser = origin or b"referer" in headers or headers.get(b"user-agent", b"").startswith(b"Mozilla")
    if (is_browser or keyless == "local") and _is_public_name(host):
        detail = "a request by a domain name needs an API key, unlike one by address or localhost"
        raise HTTPException(HTTPStatus.FORBIDDEN, f"{detail}; {_ADVICE}")


@lru_cache(64)
def _is_public_name(host: bytes) -> bool:
    """Whether a stranger could own this name, and so point it at us."""
    try:
        name = urlsplit(f"//{host.decode('latin-1')}").hostname or ""
    except ValueError:
        return True
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." in name and not name.endswith(".localhost")
    return False
