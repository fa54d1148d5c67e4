"""Signing in with a token, and out again."""

import hmac
import secrets

from starlette.responses import RedirectResponse, Response

from fleetdiff.api import sessions
from fleetdiff.model.errors import Forbidden
from fleetdiff_web.pages import Pages
from fleetdiff_web.visit import Visit, redirect

pages = Pages()

# There is no session yet to tie the form to, so it is tied to this cookie.
FORM_COOKIE = "fleetdiff_sign_in"


@pages.get("/sign-in", needs=None)
def show(visit: Visit) -> Response:
    proof = visit.request.cookies.get(FORM_COOKIE, "")
    if not (len(proof) == 32 and proof.isascii() and proof.isalnum()):
        proof = secrets.token_hex(16)
    resume = visit.query("resume") if visit.request.method == "POST" else ""
    carried = {name: value for name, value in visit.form.items() if resume and name not in ("csrf", "token", "next")}
    following = _local(visit.form.get("next") or visit.query("next"))
    response = visit.render("sign_in.html", proof=proof, next=following, resume=resume, carried=carried)
    response.set_cookie(FORM_COOKIE, proof, path="/sign-in", httponly=True, samesite="lax")
    return response


@pages.post("/sign-in", needs=None, again=show)
def sign_in(visit: Visit) -> Response:
    if visit.query("ended"):  # This is another page's form, sent after its session had ended.
        return show(visit)
    proof = visit.request.cookies.get(FORM_COOKIE, "")
    if not proof or not hmac.compare_digest(proof.encode(), visit.form.get("csrf", "").encode()):
        raise Forbidden("this form was out of date, or cookies are switched off; try again")
    resume = _local(visit.query("resume"))
    response = RedirectResponse(resume) if resume != "/" else redirect(_local(visit.form.get("next", "")))
    sessions.sign_in(visit.request, response, visit.form.get("token", ""))
    return response


@pages.post("/sign-out", needs="read")
def sign_out(visit: Visit) -> Response:
    response = redirect("/sign-in")
    sessions.sign_out(visit.request, response)
    return response


def _local(address: str) -> str:
    """Sign-in leads only to this service's own pages."""
    is_local = address.startswith("/") and not address.startswith("//") and "\\" not in address
    return address if is_local and address.isprintable() else "/"
