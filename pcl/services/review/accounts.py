"""Accounts for the review desk: passwords, sessions and API tokens."""

import hashlib
import re
import secrets
import threading
import unicodedata
from datetime import UTC, datetime, timedelta
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from pcl.db import Connection
from pcl.db.review import accounts
from pcl.db.review.accounts import Kind
from pcl.records.errors import InputError
from pcl.services.workspace import Workspace

MIN_PASSWORD_CHARACTERS = 12
SESSION = timedelta(days=7)
PAUSE = timedelta(minutes=15)

_TRIES_OF_A_NAME_FROM_AN_ADDRESS = 5
_TRIES_OF_EITHER = 50

_hasher = PasswordHasher()
_hashing = threading.Semaphore(2)  # each hash takes 64 MiB


class SignInError(InputError):
    """The name or the password is wrong."""


class ThrottledError(SignInError):
    """There were too many wrong tries."""


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .@'-]{0,63}", name := _folded(name)):
        raise InputError("a name has up to 64 letters, digits, spaces and . @ ' - _")
    return name


def has_accounts(workspace: Workspace) -> bool:
    with workspace.db.read() as connection:
        return accounts.any_stored(connection)


def list_accounts(workspace: Workspace) -> list[dict[str, Any]]:
    with workspace.db.read() as connection:
        return accounts.listed(connection)


def add_account(workspace: Workspace, name: str, password: str | None) -> None:
    """Without a password it can use tokens, but not sign in."""
    name, hashed = checked_name(name), None if password is None else _hashed(password)
    with workspace.db.write() as connection:
        if accounts.find(connection, name):
            raise InputError(
                f"There is an account {name!r} already. `pcl users password` changes its password."
            )
        accounts.store(connection, name, hashed)


def set_password(workspace: Workspace, name: str, password: str) -> None:
    """This ends the account's sessions, and any pause after wrong tries."""
    hashed = _hashed(password)
    with workspace.db.write() as connection:
        name = _existing(connection, name)
        accounts.store(connection, name, hashed)
        accounts.revoke(connection, "session", account=name)
        accounts.forget_attempts(connection, name_digest=_digest(name))


def remove_account(workspace: Workspace, name: str) -> None:
    with workspace.db.write() as connection:
        accounts.remove(connection, _existing(connection, name))


def new_token(workspace: Workspace, name: str) -> str:
    token = f"pcl_{secrets.token_urlsafe(32)}"
    with workspace.db.write() as connection:
        accounts.grant(connection, _existing(connection, name), "token", _digest(token), None)
    return token


def revoke_tokens(workspace: Workspace, name: str) -> int:
    with workspace.db.write() as connection:
        return accounts.revoke(connection, "token", account=_existing(connection, name))


def sign_in(workspace: Workspace, name: str, password: str, address: str) -> str:
    """A new session's secret."""
    name = _folded(name).replace("\x00", "")
    tried = _digest(name)  # people type passwords into the name's field
    with workspace.db.write() as connection:
        _throttle(connection, tried, address)
        # Counted before the check, so that tries made at once can't pass the limit.
        accounts.add_attempt(connection, tried, address)
        account = accounts.find(connection, name)
    if not _matches(account.password_hash if account else None, password):
        raise SignInError("The name or the password is wrong.")
    secret = secrets.token_urlsafe(32)
    with workspace.db.write() as connection:
        if accounts.find(connection, name) != account:
            raise SignInError("The account has just been changed. Try again.")
        accounts.forget_attempts(connection, name_digest=tried, address=address)
        accounts.grant(connection, name, "session", _digest(secret), datetime.now(UTC) + SESSION)
    return secret


def sign_out(workspace: Workspace, secret: str) -> None:
    with workspace.db.write() as connection:
        accounts.revoke(connection, "session", digest=_digest(secret))


def holder(workspace: Workspace, kind: Kind, secret: str) -> str | None:
    with workspace.db.read() as connection:
        return accounts.holder(connection, kind, _digest(secret))


def _throttle(connection: Connection, name_digest: str, address: str) -> None:
    recent = accounts.attempts_since(connection, datetime.now(UTC) - PAUSE)
    of_name = {each.id for each in recent if each.name_digest == name_digest}
    from_address = {each.id for each in recent if each.address == address}
    if (
        len(of_name & from_address) >= _TRIES_OF_A_NAME_FROM_AN_ADDRESS
        or max(len(of_name), len(from_address)) >= _TRIES_OF_EITHER
    ):
        raise ThrottledError(f"There were too many wrong tries. Wait {PAUSE.seconds // 60} minutes.")


def _hashed(password: str) -> str:
    if len(password) < MIN_PASSWORD_CHARACTERS:
        raise InputError(f"A password needs at least {MIN_PASSWORD_CHARACTERS} characters.")
    return _hasher.hash(unicodedata.normalize("NFKC", password))


def _matches(hashed: str | None, password: str) -> bool:
    with _hashing:
        if hashed is None:
            _hasher.hash(password)  # an unknown name takes as long as a known one
            return False
        try:
            return _hasher.verify(hashed, unicodedata.normalize("NFKC", password))
        except VerificationError:
            return False


def _existing(connection: Connection, name: str) -> str:
    if accounts.find(connection, name := checked_name(name)) is None:
        raise InputError(f"There is no account {name!r}. `pcl users list` shows them.")
    return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().lower()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
