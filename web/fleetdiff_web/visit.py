"""One request for a page: who asks, what they sent, and the ways to answer."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from fleetdiff.api.auth import Principal
from fleetdiff.model.errors import InputError, ServiceError, about
from fleetdiff.model.fields import validated
from fleetdiff.model.times import parse_time, stamp
from fleetdiff.model.words import listed
from fleetdiff.service.context import Context
from fleetdiff.service.history.saved import CLOCK_SKEW
from fleetdiff_web.formatting import sentence
from fleetdiff_web.refusals import NameInUse, Problem
from fleetdiff_web.rendering import CLEARED, html, url
from fleetdiff_web.view import FILTERS, KEPT, View

Thing = TypeVar("Thing")
Spec = TypeVar("Spec", bound=BaseModel)


@dataclass(frozen=True)
class Visitor:
    """What the html may know of the caller."""

    name: str
    csrf: str
    is_admin: bool
    may_deploy: bool
    can_sign_out: bool
    once: str = field(default_factory=partial(secrets.token_hex, 16))  # tells this drawing of a form from any other

    @classmethod
    def of(cls, who: Principal) -> "Visitor":
        return cls(who.name, who.csrf_token, who.allows("admin"), who.allows("deploy"), who.via == "session")


@dataclass
class Visit:
    request: Request
    route: str  # of the page that is drawn; after a form is sent, of the page that the form is on
    visitor: Visitor | None = None
    form: dict[str, str] = field(default_factory=dict)  # the fields that were filled in
    uploads: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # the name and content of each file
    problem: Problem | None = None  # why the form was refused
    status: int = 200
    warnings: list[str] = field(default_factory=list)
    view: View = field(default_factory=View)
    _heeds_time: bool = False
    _used: dict[str, bool] = field(default_factory=dict)  # the parameters that were read, and whether every value was

    @property
    def context(self) -> Context:
        context: Context = self.request.app.state.context
        return context

    @property
    def actor(self) -> str:
        assert self.visitor, "only the sign-in page is open to all"
        return self.visitor.name

    @cached_property
    def now(self) -> datetime:
        return self.context.now()

    @property
    def at(self) -> datetime | None:
        """The time to show, or None for now. A page that never asks says that it shows only the present."""
        self._heeds_time = True
        return self.view.at

    @property
    def path(self) -> str:
        return quote(self.route.format(**self.request.path_params))

    def read_view(self) -> None:
        self.view = View.of(self.path, self.request.query_params)
        for name in ("environment", *FILTERS) if self.view.is_applied else (KEPT,) if self.view.filters else ():
            self.query(name)
        self.view = replace(self.view, at=self.past(self.time("at")))

    def past(self, time: datetime | None) -> datetime | None:
        if time and time > self.now + CLOCK_SKEW:
            raise InputError(f"{stamp(time)} is in the future: it is now {stamp(self.now)}. Choose an earlier time")
        return time

    @property
    def public_url(self) -> str:
        return self.context.settings.public_url or str(self.request.base_url).rstrip("/")

    def query(self, name: str) -> str:
        self._used.setdefault(name, False)
        return self.request.query_params.get(name, "")

    def every(self, name: str) -> list[str]:
        self._used[name] = True
        return self.request.query_params.getlist(name)

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def required(self, name: str) -> str:
        if not (value := self.query(name)):
            raise InputError(f"this address needs ?{name}=")
        return value

    def choice(self, name: str, *choices: str) -> str:
        """One of the choices; the first, if the address has none."""
        if (value := self.query(name) or choices[0]) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}")
        return value

    def whole_number(self, name: str) -> int:
        text = self.query(name) or "0"
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            raise InputError(f"{name} must be a whole number")
        return int(text)

    def time(self, name: str) -> datetime | None:
        return _time(name, self.query(name))

    def typed_into(self, path: str) -> dict[str, str]:
        """Where a page has several forms: the fields, if this is the one that was sent."""
        return self.form if self.request.method == "POST" and self.request.url.path == path else {}

    def edited(self, what: str, editable: Mapping[str, Thing]) -> Thing | None:
        """What the address asks to edit."""
        name = self.query("edit")
        if name and name not in editable and not self.problem:
            self.warn(f"No {what} named {name!r} can be edited here: it is gone, or it is written in fleetdiff.toml.")
        return editable.get(name)

    def words(self, name: str) -> list[str]:
        """A field's list, with commas or spaces between its items."""
        return self.form.get(name, "").replace(",", " ").split()

    def form_time(self, name: str) -> datetime | None:
        return _time(name, self.form.get(name, ""))

    def spec(self, model: type[Spec], **overrides: Any) -> Spec:
        """The form's fields as one of the service's documents."""
        fields = {name: value for name, value in self.form.items() if name in model.model_fields} | overrides
        return validated(model, {name: value for name, value in fields.items() if value is not None})

    def here(self, **changes: object) -> str:
        """This page's address, with some parameters changed or, by None, removed."""
        return url(self.path, **self.parameters(**changes))

    def parameters(self, **changes: object) -> dict[str, object]:
        given = self.request.query_params
        of_view = ("at", KEPT, *(FILTERS if self.view.is_applied else ()))
        cleared = {name: CLEARED for name, value in changes.items() if value is None and name in of_view}
        return {name: given.getlist(name) for name in given} | changes | cleared

    def unfiltered(self) -> str:
        """This page's address without the view's filters, and without what was chosen among their results."""
        if not self.view.is_applied and KEPT in self.request.query_params:
            return self.here(kept=None)
        if self.view.filters and self.path.startswith("/findings/"):  # Without them there may be no such finding.
            return url("/environments/findings", environment=self.view.environment, kept=CLEARED)
        chosen = ("group", "finding", "start") if self.view.is_applied else ()
        return self.here(kept=None, **dict.fromkeys((*FILTERS, *chosen)))

    def refuse(self, error: ServiceError) -> None:
        """The page drawn next says why, and has the error's status."""
        self.problem = Problem(sentence(str(error)), error.edit if isinstance(error, NameInUse) else "")
        self.status = error.status

    def render(self, file: str, /, **values: Any) -> Response:
        common = {
            "visitor": self.visitor,
            "demo": self.context.settings.demo,
            "now": self.now,
            "at": self.view.at if self._heeds_time else None,
            "view": self.view,
            "path": self.path,
            "parameters": self.parameters,
            "unfiltered": self.unfiltered,
            "here": self.here,
            "query": self.query,
            "form": self.form,
            "problem": self.problem,
            "warnings": self.warnings,
        }
        template = html.get_template(file)
        page = template.render(common | values)
        # Templates read parameters too, so only now is it known which had no effect.
        if self.request.method == "GET" and file != "error.html" and not self.problem and (unused := self._unused()):
            self.warnings += unused
            page = template.render(common | values)
        return HTMLResponse(self.view.carried_through(page, self.path), self.status)

    def _unused(self) -> list[str]:
        parameters = self.request.query_params
        given = {name: set(parameters.getlist(name)) for name in parameters}
        unread = [repr(name) for name, values in given.items() if any(values) and name not in self._used]
        repeated = [repr(name) for name, values in given.items() if len(values) > 1 and self._used.get(name) is False]
        lines = [f"This page does not use {listed(unread, 8)} in its address."] if unread else []
        return lines + ([f"Only the last value of {listed(repeated, 8)} was used."] if repeated else [])


def redirect(address: str) -> Response:
    return RedirectResponse(address, status_code=303)


def _time(name: str, text: str) -> datetime | None:
    with about(name):
        return parse_time(text) if text else None
