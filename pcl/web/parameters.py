"""Refuse query parameters that a route would ignore, so that a mistyped filter never lists everything."""

from difflib import get_close_matches

from fastapi import Depends, HTTPException, Request, params
from fastapi.dependencies.utils import get_flat_params


def _check_parameters(request: Request) -> None:
    """Raise 422 for an unknown or repeated parameter. A page that takes none, and a form, may have any."""
    fields = get_flat_params(request.scope["route"].dependant)
    known = sorted({field.alias for field in fields if isinstance(field.field_info, params.Query)})
    if not request.url.path.startswith("/api/") and (request.method != "GET" or not known):
        return
    for name in request.query_params:
        if name not in known:
            remedy = f"Use {', '.join(known)}." if known else "This request takes none."
            if similar := get_close_matches(name.lower(), known, 1):
                remedy = f"Did you mean {similar[0]!r}?"
            raise HTTPException(422, f"There is no parameter {name[:40]!r}. {remedy}")
        if len(set(request.query_params.getlist(name))) > 1:
            raise HTTPException(422, f"The parameter {name!r} has several values. Give it one.")


WITH_KNOWN_PARAMETERS = Depends(_check_parameters)
