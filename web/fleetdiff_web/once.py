"""A form that changes something is carried out once, however often it is clicked or reloaded."""

import hashlib
import json
import time
from collections.abc import Callable

from starlette.responses import Response

from fleetdiff.model.errors import Conflict, ServiceError
from fleetdiff.store.access import forms
from fleetdiff_web.visit import Visit

_TRIES, _PAUSE_SECONDS = 100, 0.1


def carried_out(visit: Visit, handler: Callable[[Visit], Response]) -> Response | None:
    """None for a repeat: the same fields, from the same drawing of the page."""
    if "once" not in visit.form:
        return handler(visit)
    db, sent = visit.context.db, [visit.request.url.path, sorted(visit.form.items())]
    digest = hashlib.sha256(json.dumps(sent).encode()).digest()
    # The browser shows the answer to the second click, so that waits to see how the first one ends.
    for _ in range(_TRIES):
        if forms.claim(db, digest, visit.now):
            try:
                response = handler(visit)
            except ServiceError:
                forms.release(db, digest)
                raise
            forms.finish(db, digest)
            return response
        if forms.is_done(db, digest):
            return None
        time.sleep(_PAUSE_SECONDS)
    raise Conflict("this form was sent before, and may have been carried out; check that before you send it again")
