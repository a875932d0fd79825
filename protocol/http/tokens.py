"""Tokens. A JWT proves who the caller is; its record in the store says whether it is valid, and with what limits."""

import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import jwt

from conversation.caller import Caller, Permission
from foundation.errors import ConferError, InputError, NotFoundError
from storage.base import ConflictError
from tools.services import Services

_PREFIX = "token/"
_SECRET = "signing-secret"
_ALGORITHM = "HS256"
_AUDIENCE = "confer"
_NAME = re.compile(r"\w[\w.@+-]{0,99}")
_KEPT_AFTER_EXPIRY = 30 * 86400


class TokenError(ConferError):
    """The request has no valid token."""

    code = "UNAUTHENTICATED"


@dataclass(frozen=True)
class TokenCaller(Caller):
    """A caller who showed a token."""

    rate: int = 0
    concurrency: int = 0


@dataclass(frozen=True)
class Token:
    """What the store keeps of a token. A limit of None follows the server's default."""

    name: str
    agent_type: str
    permissions: list[Permission]
    expires_at: int
    rate: int | None = None
    concurrency: int | None = None
    daily_usd: float | None = None
    id: str = field(default_factory=lambda: f"tok_{secrets.token_hex(8)}")
    created_at: float = field(default_factory=time.time)
    revoked_at: float | None = None

    @property
    def state(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at <= time.time() else "active"


class Tokens:
    """Issues, lists, revokes and verifies tokens."""

    def __init__(self, services: Services) -> None:
        self._store = services.store
        self._audit = services.audit
        self._settings = services.settings
        self._secret = services.settings.signing_secret

    async def issue(self, token: Token, by: Caller) -> str:
        """Store the token, and return its JWT, which is not stored and so can be shown only now."""
        for label in (token.name, token.agent_type):
            if not _NAME.fullmatch(label):
                raise InputError(f"{label[:100]!r} cannot be used. Use up to 100 letters, digits and . _ @ + -")
        claims = {"sub": token.name, "jti": token.id, "aud": _AUDIENCE, "exp": token.expires_at}
        claims |= {"agent_type": token.agent_type, "permissions": token.permissions}
        signed = jwt.encode(claims, await self._current_secret(), _ALGORITHM)
        await self._save(token)
        await self._audit.record("token_created", by.name, token=token.id, name=token.name, grants=token.permissions)
        return signed

    async def listing(self) -> list[Token]:
        return sorted((Token(**record.value) for record in await self._store.scan(_PREFIX)), key=lambda t: t.created_at)

    async def revoke(self, id_or_name: str, by: Caller) -> list[Token]:
        """Revoke one token by its id, or every token of a name."""
        named = [token for token in await self.listing() if id_or_name in (token.id, token.name)]
        if not named:
            raise NotFoundError(f"No token has the id or name {id_or_name[:100]!r}. See `confer token list`.")
        revoked = [replace(token, revoked_at=token.revoked_at or time.time()) for token in named]
        for token in revoked:
            await self._save(token)
            await self._audit.record("token_revoked", by.name, token=token.id, name=token.name)
        return revoked

    async def verify(self, signed: str) -> TokenCaller:
        """The caller that a JWT proves. Raises TokenError unless it is genuine and its token is active."""
        try:
            claims = await self._claims(signed)
        except jwt.ExpiredSignatureError:
            raise TokenError("The token has expired. Ask the operator for a new one.") from None
        except jwt.InvalidTokenError:
            raise TokenError("The token is cut short, or was not issued by this server. Copy it again.") from None
        return await self.caller_for(claims["jti"])

    async def caller_for(self, token_id: str) -> TokenCaller:
        """The caller of an active token, or TokenError.

        The record is never cached, so a revocation holds at once on every replica, and a failing store admits nobody.
        """
        record = await self._store.get(_PREFIX + token_id)
        token = Token(**record.value) if record else None
        if token is None or token.state != "active":
            state = token.state if token else "unknown to this server's store"
            raise TokenError(f"The token {token_id} is {state}. Ask the operator for a new one.")
        return TokenCaller(
            token.name,
            token.agent_type,
            frozenset(token.permissions),
            remote=True,
            token=token.id,
            daily_usd=self._settings.token_daily_usd if token.daily_usd is None else token.daily_usd,
            rate=token.rate or self._settings.token_rate,
            concurrency=token.concurrency or self._settings.token_concurrency,
        )

    async def _claims(self, signed: str) -> dict[str, Any]:
        def decode(secret: str) -> dict[str, Any]:
            return jwt.decode(signed, secret, [_ALGORITHM], {"require": ["exp", "jti"]}, audience=_AUDIENCE)

        if self._secret:
            with suppress(jwt.InvalidSignatureError):  # the store, and its secret, may have been replaced
                return decode(self._secret)
        return decode(await self._current_secret())

    async def _current_secret(self) -> str:
        """The signing secret: the configured one, or else the store's, which is made on first use."""
        if self._settings.signing_secret:
            return self._settings.signing_secret
        record = await self._store.get(_SECRET)
        while record is None:
            with suppress(ConflictError):  # another replica made one first
                await self._store.put(_SECRET, secrets.token_urlsafe(48), version=0)
            record = await self._store.get(_SECRET)
        self._secret = str(record.value)
        return self._secret

    async def _save(self, token: Token) -> None:
        ttl = max(0, token.expires_at - time.time()) + _KEPT_AFTER_EXPIRY
        await self._store.put(_PREFIX + token.id, vars(token), ttl=ttl)
