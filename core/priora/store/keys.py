"""API keys. A key is 256 random bits, so an unsalted fast hash is enough to store it by."""

import hashlib
import re
import secrets
from dataclasses import asdict, dataclass
from typing import Literal

from priora import clock
from priora.errors import Conflict, InvalidInput, NotFound
from priora.store.database import Store
from priora.store.interactions import positions
from priora.store.tables import keys

Scope = Literal["read", "write", "admin"]
"""What a key may do. Each scope includes those before it."""


@dataclass(frozen=True)
class Key:
    """A stored API key. Only a digest of the secret is kept."""

    digest: str
    name: str
    scope: Scope
    created_at: int
    revoked_at: int | None = None  # the row stays, so that revoking the last key does not open the service


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(store: Store, name: str, scope: Scope) -> str:
    """Create a key and return its secret, which is not stored."""
    if not re.fullmatch(r"\w[\w.@ -]{0,63}", name):
        raise InvalidInput(f"{name!r} is no key name: use up to 64 letters, digits, spaces and . _ - @")
    secret = f"priora_{secrets.token_urlsafe(32)}"
    with store.write() as connection:
        positions.lock(connection)
        if connection.execute(keys.select().filter_by(name=name, revoked_at=None)).first():
            raise Conflict(f"there is already a key named {name!r}")
        connection.execute(keys.insert().values(asdict(Key(digest(secret), name, scope, clock.now()))))
    return secret


def revoke(store: Store, name: str) -> None:
    with store.write() as connection:
        revoked = keys.update().filter_by(name=name, revoked_at=None).values(revoked_at=clock.now())
        if not connection.execute(revoked).rowcount:
            raise NotFound(f"there is no key named {name!r} in use")


def all_keys(store: Store) -> list[Key]:
    """Every key, revoked ones included, the oldest first."""
    with store.read() as connection:
        return [Key(*row) for row in connection.execute(keys.select().order_by(keys.c.created_at))]
