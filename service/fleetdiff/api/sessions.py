"""Who is looking at a page: a bearer token, a trusted proxy's word, a session cookie, or anyone local in the demo."""

import hmac
import secrets
from datetime import timedelta

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from fleetdiff.api.auth import Authenticator, Principal, bearer_token, verify
from fleetdiff.api.network import is_loopback, peer_is_in
from fleetdiff.model.errors import Forbidden, Unauthorized
from fleetdiff.service import tokens
from fleetdiff.service.context import Context
from fleetdiff.service.settings import Settings
from fleetdiff.store.access import tokens as store

COOKIE = "fleetdiff_session"
PROXY_SECRET_HEADER = "X-Fleetdiff-Proxy-Secret"


async def identify(request: Request) -> Principal | None:
    auth: Authenticator = request.app.state.auth
    if bearer_token(request.scope):
        try:
            return await auth.bearer(request.scope)
        except Unauthorized:
            pass  # A sign-on proxy may add a bearer token of its own.
    principal = await run_in_threadpool(_visitor, request.app.state.context, request)
    if principal:
        auth.admit(request.scope, principal)
    return principal


def _visitor(context: Context, request: Request) -> Principal | None:
    settings, now = context.settings, context.now()
    if cookie := request.cookies.get(COOKIE):
        token = store.session_token(context.db, tokens.digest(cookie), now)
        if token and tokens.state(token, now) == "active":
            return Principal(token.name, token.scope, None, token.id, "session", _csrf_token(context, cookie))
    if user := _proxy_user(settings, request):
        is_admin = user.lower() in (name.lower() for name in settings.proxy_admins)
        scope = "admin" if is_admin else settings.proxy_scope
        return Principal(user, scope, via="proxy", csrf_token=_csrf_token(context, f"proxy {user}"))
    if settings.demo and request.client and is_loopback(request.client.host):
        return Principal("demo", "admin", via="demo", csrf_token=_csrf_token(context, "demo"))
    return None


def _proxy_user(settings: Settings, request: Request) -> str | None:
    if not settings.proxy_user_header:
        return None
    if settings.trusted_proxies and not peer_is_in(request.scope, settings.trusted_proxies):
        return None
    if settings.proxy_secret:
        sent = request.headers.get(PROXY_SECRET_HEADER, "")
        if not _same(sent, settings.proxy_secret.get_secret_value()):
            return None
    # Two values mean that the proxy added its header to one that the visitor sent.
    names = request.headers.getlist(settings.proxy_user_header)
    user = names[0].encode("latin-1").decode(errors="replace").strip() if len(names) == 1 else ""
    return user if user.isprintable() and 0 < len(user) <= 254 else None


def _same(first: str, second: str) -> bool:
    return hmac.compare_digest(tokens.digest(first), tokens.digest(second))


def _csrf_token(context: Context, identity: str) -> str:
    return hmac.new(tokens.service_secret(context, "csrf"), identity.encode(), "sha256").hexdigest()


def check_csrf(principal: Principal, sent: str | None) -> None:
    """A browser never adds a bearer token by itself, so only the other ways in need the proof."""
    if principal.via != "bearer" and not _same(sent or "", principal.csrf_token):
        raise Forbidden("this form is out of date or came from another site; check it, and send it again")


def sign_in(request: Request, response: Response, token: str) -> None:
    """Opens a session with the token's scope. It ends no later than the token does."""
    context: Context = request.app.state.context
    stored = verify(context, token.strip())
    Principal(stored.name, stored.scope).require("read")
    cookie, now = secrets.token_hex(32), context.now()
    lifetime = timedelta(hours=context.settings.session_hours)
    store.add_session(context.db, tokens.digest(cookie), stored.id, stored.name, now, now + lifetime)
    store.mark_used(context.db, stored.id, now)
    secure = request.url.scheme == "https" or (context.settings.public_url or "").startswith("https:")
    response.set_cookie(COOKIE, cookie, int(lifetime.total_seconds()), httponly=True, secure=secure, samesite="lax")


def sign_out(request: Request, response: Response) -> None:
    if cookie := request.cookies.get(COOKIE):
        store.end_session(request.app.state.context.db, tokens.digest(cookie))
    response.delete_cookie(COOKIE, httponly=True, samesite="lax")
