"""Pages to sign in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from pcl.services.review import accounts, queue
from pcl.web.desk import SESSION_COOKIE, Moderator, TheDesk
from pcl.web.pages import redirect, render

router = APIRouter()


@router.get("/sign-in")
def show_form(request: Request) -> Response:
    return render(request, "sign_in.html", name="", failure=None)


@router.post("/sign-in")
def sign_in(
    request: Request,
    desk: TheDesk,
    name: Annotated[str, Form(max_length=200)] = "",
    password: Annotated[str, Form()] = "",
    return_to: Annotated[str, Query(alias="next")] = "/",
) -> Response:
    address = request.client.host if request.client else ""
    try:
        secret = accounts.sign_in(desk.workspace, name, password, address)
    except accounts.SignInError as error:
        status = 429 if isinstance(error, accounts.ThrottledError) else 403
        return render(request, "sign_in.html", status, name=name, failure=str(error))
    on_this_site = re.fullmatch(r"/(\w[\w/.-]*)?(\?\S*)?", return_to)
    response = redirect(return_to if on_this_site else "/")
    response.set_cookie(
        SESSION_COOKIE,
        secret,
        max_age=int(accounts.SESSION.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https",
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request, desk: TheDesk, moderator: Moderator) -> Response:
    queue.release_claims(desk.workspace, moderator)
    accounts.sign_out(desk.workspace, request.cookies.get(SESSION_COOKIE, ""))
    response = redirect("/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response
