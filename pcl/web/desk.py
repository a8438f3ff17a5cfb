"""What every route is given: the desk, who is asking, and the filters that they typed."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator

from pcl.records.filters import Filters
from pcl.services.flags.filters import bound, checked_community
from pcl.services.review import accounts
from pcl.services.review.decisions import Rules
from pcl.services.review.draft_check import Assistant
from pcl.services.workspace import Workspace

SESSION_COOKIE = "pcl_session"
MAX_ID = 2**63 - 1

_bearer = HTTPBearer(auto_error=False, description="A token from `pcl users token NAME`.")


@dataclass(frozen=True)
class Desk:
    workspace: Workspace
    rules: Rules
    assistant: Assistant
    local_name: str | None  # who decides while there are no accounts; None where others can reach the desk


def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]


def _moderator(request: Request, desk: TheDesk) -> str:
    secret = request.cookies.get(SESSION_COOKIE)
    name = accounts.holder(desk.workspace, "session", secret) if secret else None
    request.state.signed_in = name is not None
    # A proxy on this machine makes other people's requests look local.
    proxied = any(header in request.headers for header in ("forwarded", "x-forwarded-for", "x-real-ip"))
    if name is None and not proxied and not accounts.has_accounts(desk.workspace):
        name = desk.local_name
    if name is None:
        raise HTTPException(
            401, "Send a token from `pcl users token NAME` as a bearer token.", {"WWW-Authenticate": "Bearer"}
        )
    request.state.moderator = name
    return name


def _client(
    request: Request, desk: TheDesk, token: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str:
    if token is None:
        return _moderator(request, desk)
    if name := accounts.holder(desk.workspace, "token", token.credentials):
        return name
    raise HTTPException(401, "The token is wrong or was revoked.", {"WWW-Authenticate": "Bearer"})


def _typed(text: str) -> str:
    return text.replace("\x00", "").strip()


Typed = Annotated[str, AfterValidator(_typed)]


def words(description: str) -> Any:
    return Query(max_length=2000, description=description)


def _filters(
    source: Annotated[Typed, words("From this outlet, in any letter case.")] = "",
    community: Annotated[Typed, words("Mentions this community, such as `homeless`.")] = "",
    since: Annotated[Typed, words("Published on or after this date, in UTC.")] = "",
    until: Annotated[Typed, words("Published on or before this date, in UTC.")] = "",
    text: Annotated[Typed, words("Contains these words, in any letter case.")] = "",
) -> Filters:
    """An empty field of a form is no filter."""
    return Filters(
        since=bound(since or None),
        until=bound(until or None, end_of_day=True),
        source=source or None,
        community=checked_community(community or None),
        text=text or None,
    )


SIGNED_IN = Depends(_moderator)
WITH_TOKEN = Depends(_client)

Moderator = Annotated[str, SIGNED_IN]
Client = Annotated[str, WITH_TOKEN]
Chosen = Annotated[Filters, Depends(_filters)]
Id = Annotated[int, Path(ge=1, le=MAX_ID)]
