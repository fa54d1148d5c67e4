"""Paste a list of sick nodes, and see what sets them apart."""

from dataclasses import replace

from starlette.responses import Response

from fleetdiff.model.conditions import paired
from fleetdiff.model.errors import InputError, NotFound
from fleetdiff.model.explanation import ExplainRequest
from fleetdiff.model.fields import validated
from fleetdiff.service.evaluation import current
from fleetdiff.service.explaining import explain_stored
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import url
from fleetdiff_web.visit import Visit, redirect

pages = Pages()

SELECTING = ("nodes", "finding", "key", "value")
FIELDS = (*SELECTING, "environment", "at", "ignore")
LONGEST_ADDRESS = 4000  # Proxies refuse much longer ones.


@pages.get("/explain")
def show(visit: Visit) -> Response:
    if visit.request.method == "GET":
        visit.form = {name: text for name in FIELDS if (text := visit.query(name))}
    answer = None
    if not visit.problem and visit.form.keys() & SELECTING:
        try:
            answer = explain_stored(visit.context, _request(visit))
        except (InputError, NotFound) as error:
            visit.refuse(error)
    return visit.render(
        "explain.html",
        at=visit.at,
        answer=answer,
        has_an_address=visit.request.method == "GET",
        environments=sorted(current(visit.context).comparisons),
    )


@pages.post("/explain", needs="read", again=show)
def ask(visit: Visit) -> Response:
    """A list that is short enough gets an address, which can be shared."""
    visit.view = replace(visit.view, at=visit.past(visit.form_time("at")))
    if not visit.form.keys() & SELECTING:
        raise InputError("paste the sick nodes, or give a key that they have")
    address = url("/explain", **{name: visit.form.get(name) for name in FIELDS if name != "at"})
    return redirect(address) if len(address) <= LONGEST_ADDRESS else show(visit)


def _request(visit: Visit) -> ExplainRequest:
    form = visit.form
    conditions = paired((name, form[name].strip()) for name in ("key", "value") if name in form)
    fields = {
        "pasted": form.get("nodes"),
        "finding": form.get("finding"),
        "having": [{"key": each.key, "values": list(each.values)} for each in conditions],
        "environment": form.get("environment"),
        "at": visit.at,
        "ignore": visit.words("ignore"),
    }
    return validated(ExplainRequest, fields)
