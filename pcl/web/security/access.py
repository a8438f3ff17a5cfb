"""Identify the caller of each request, and refuse it unless their role permits the route."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pcl.records.roles import Caller
from pcl.services.review import accounts
from pcl.web.desk import Desk, TheDesk
from pcl.web.security.routes import PERMISSIONS, is_for_programs, may_use

SESSION_COOKIE = "pcl_session"

_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_bearer = HTTPBearer(auto_error=False, description="A token from `pcl users token NAME`.")


def _check_access(
    request: Request, desk: TheDesk, token: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    """Raise 401 or 403 unless the request is permitted. Store its caller in `request.state`."""
    route = f"{request.method} {request.scope['route'].path}"
    if route not in PERMISSIONS:
        raise HTTPException(
            403, f"{route} has no permission in pcl/web/security/routes.py, so nobody may use it."
        )
    if PERMISSIONS[route] == "public":
        return
    if token and is_for_programs(request.url.path):
        caller = accounts.find_owner(desk.workspace, "token", token.credentials)
        if caller is None:
            raise HTTPException(401, "The token is wrong or was revoked.", _CHALLENGE)
    else:
        caller = _identify_person(request, desk)
    request.state.caller = caller
    if not may_use(caller, route):
        limit = f"Your role is {caller.role}"
        if may_use(caller._replace(scope=None), route):
            limit = f"This token is limited to `{caller.scope}`"
        raise HTTPException(403, f"{limit}, which does not allow this.")


def _identify_person(request: Request, desk: Desk) -> Caller:
    """Return the signed-in account or, if the desk needs no sign-in, its local user. Otherwise raise 401."""
    secret = request.cookies.get(SESSION_COOKIE)
    caller = accounts.find_owner(desk.workspace, "session", secret) if secret else None
    request.state.signed_in = caller is not None
    if caller:
        return caller
    # A proxy on this machine makes other people's requests look local.
    proxied = any(header in request.headers for header in ("forwarded", "x-forwarded-for", "x-real-ip"))
    if desk.local_name and not proxied and not accounts.requires_sign_in(desk.workspace):
        return Caller(desk.local_name, "editor")
    raise HTTPException(401, "Send a token from `pcl users token NAME` as a bearer token.", _CHALLENGE)


WITH_PERMISSION = Depends(_check_access)
