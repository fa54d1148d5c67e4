"""The time and the filters that a visitor has chosen, and how they travel from page to page.

Every page and redirect passes through `View.carried_through` or `View.carried_to`, so no template adds them, and none
can forget them. A link or a form that names a time or filters of its own keeps those; `CLEARED` names none.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from html import escape, unescape
from urllib.parse import parse_qsl, urlencode, urlsplit

from fleetdiff.model.times import format_time
from fleetdiff.model.two_sides import TwoSides, two_sides

FILTERS = ("pool", "region", "image", "against", "by")
# On a page that does not apply the filters they wait in this one parameter, where their names clash with nothing.
KEPT = "kept"

_APPLIES_FILTERS = re.compile(r"/environments/(compare|fact|findings|charts|images)|/nodes|/findings/.+")
_HAS_NO_VIEW = re.compile(r"/(sign-in|sign-out|static/.*|api/.*)")
# Jinja escapes `<` and `"` in all that nodes and users wrote, so these match only the templates' own markup.
_ADDRESS = re.compile(r'(<a\b[^<>]*? href="|<form\b(?=[^<>]* method="post")[^<>]*? action=")(/(?!/)[^"]*)')
_GET_FORM = re.compile(r'<form\b(?![^<>]* method="(?:post|dialog)")([^<>]*)>.*?(?=</form>|\Z)', re.DOTALL)
_ACTION = re.compile(r' action="([^"]*)"')
_FIELD = re.compile(r'<(?:input|select|textarea)\b[^<>]*? name="([^"]*)"(?:[^<>]*? value="([^"]*)")?')


@dataclass(frozen=True)
class View:
    at: datetime | None = None
    environment: str = ""  # that the filters belong to
    filters: Mapping[str, str] = field(default_factory=dict)
    is_applied: bool = False  # whether this page shows what the filters leave, or only keeps them

    @classmethod
    def of(cls, path: str, parameters: Mapping[str, str]) -> "View":
        """The filters in an address."""
        is_applied = can_apply(path, parameters) and any(parameters.get(name) for name in FILTERS)
        given = parameters if is_applied else dict(parse_qsl(parameters.get(KEPT, "")))
        filters = {name: given[name] for name in FILTERS if given.get(name)}
        return cls(None, given["environment"], filters, is_applied) if filters and given.get("environment") else cls()

    @property
    def kept(self) -> str:
        """The filters, as a page that does not apply them holds them."""
        return urlencode({"environment": self.environment, **self.filters}) if self.filters else ""

    def only_kept(self) -> "View":
        return replace(self, is_applied=False)

    def applied(self, name: str) -> str | None:
        return self.filters.get(name) if self.is_applied else None

    @property
    def sides(self) -> TwoSides | None:
        against, pool, region, image, by = map(self.applied, ("against", "pool", "region", "image", "by"))
        return two_sides(against, self.environment, pool, region, image, by)

    @property
    def filters_in_words(self) -> str:
        wording = {"by": "compared by", "pool": "only pool" if "against" not in self.filters else "pool"}
        return ", ".join(f"{wording.get(name, name)} {value}" for name, value in self.filters.items())

    def carried_through(self, page: str, path: str) -> str:
        """The page at `path`, with this view in each link and form."""
        page = _ADDRESS.sub(lambda found: found[1] + escape(self.carried_to(unescape(found[2]))), page)
        return _GET_FORM.sub(lambda form: form[0] + self._hidden_fields(form, path), page)

    def carried_to(self, address: str) -> str:
        if not (self.at or self.filters or re.search("=(&|#|$)", address)):
            return address
        parts = urlsplit(address)
        own = parse_qsl(parts.query, keep_blank_values=True)
        pairs = [(name, value) for name, value in (*own, *self._missing(parts.path, dict(own)).items()) if value]
        return parts._replace(query=urlencode(pairs, safe=":/")).geturl()

    def _hidden_fields(self, form: re.Match[str], path: str) -> str:
        action = _ACTION.search(form[1])
        fields = {unescape(name): unescape(value) for name, value in _FIELD.findall(form[0])}
        missing = self._missing(unescape(action[1]) if action else path, fields)
        return "".join(
            f'<input type="hidden" name="{name}" value="{escape(value)}">' for name, value in missing.items()
        )

    def _missing(self, path: str, own: Mapping[str, str]) -> dict[str, str]:
        if _HAS_NO_VIEW.fullmatch(path):
            return {}
        time = {"at": format_time(self.at)} if self.at and "at" not in own else {}
        return self._missing_filters(path, own) | time

    def _missing_filters(self, path: str, own: Mapping[str, str]) -> dict[str, str]:
        if not self.filters or KEPT in own or (can_apply(path, own) and own.keys() & FILTERS):
            return {}
        whole = {"environment": self.environment, **self.filters}
        # A finding's address needs no environment until it has filters.
        target = {"environment": self.environment, **own} if self.is_applied and path.startswith("/findings/") else own
        # What an unfiltered page names, such as a group or a fact, may not be there under the filters.
        is_way_back = own.keys() <= {"environment", "at"}
        if can_apply(path, target) and target["environment"] == self.environment and (self.is_applied or is_way_back):
            return {name: value for name, value in whole.items() if name not in own}
        return {KEPT: self.kept}


def can_apply(path: str, parameters: Mapping[str, str]) -> bool:
    return bool(parameters.get("environment") and _APPLIES_FILTERS.fullmatch(path))
