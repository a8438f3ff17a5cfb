"""The permission that each route needs. A route that is not listed here is refused to everyone."""

from typing import Literal

from pcl.records.roles import Caller, Permission

PERMISSIONS: dict[str, Permission | Literal["public"]] = {
    "GET /static": "public",
    "GET /openapi.json": "public",
    "GET /healthz": "public",
    "GET /readyz": "public",
    "GET /sign-in": "public",
    "POST /sign-in": "public",
    "POST /sign-out": "sign_out",
    "GET /check": "check",
    "POST /check": "check",
    "POST /api/check": "check",
    "GET /articles": "articles",
    "GET /articles/{article_id}": "articles",
    "GET /articles/{article_id}/writer": "articles",
    "GET /flags": "read",
    "GET /paragraphs/{paragraph_id}": "read",
    "GET /paragraphs/{paragraph_id}/tags": "read",
    "GET /overview": "read",
    "GET /overview/{dimension}": "read",
    "GET /export/flags.{form}": "read",
    "GET /export/decisions.{form}": "read",
    "GET /export/audit.{form}": "read",
    "GET /docs": "read",
    "GET /learning": "read",
    "GET /metrics": "read",
    "GET /api/flags": "read",
    "GET /api/paragraphs/{paragraph_id}": "read",
    "GET /api/decisions": "read",
    "GET /": "moderate",
    "POST /decide": "moderate",
    "POST /undo/{decision_id}": "moderate",
    "POST /bring-back": "moderate",
    "POST /paragraphs/decide": "moderate",
    "POST /paragraphs/undo/{decision_id}": "moderate",
    "POST /api/decisions": "moderate",
    "POST /api/decisions/{decision_id}/undo": "moderate",
    "POST /learning": "manage",
}


def may_use(caller: Caller | None, route: str) -> bool:
    """Return whether a caller may use a route, such as `GET /flags`."""
    permission = PERMISSIONS.get(route)
    return permission == "public" or bool(permission and caller and caller.has(permission))


def is_for_programs(path: str) -> bool:
    """Return whether a path takes API tokens, and answers an error in JSON."""
    return path.startswith("/api/") or path == "/metrics"
