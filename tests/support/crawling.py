"""A visitor who follows links and sends forms, and so finds pages that no test names."""

from collections import Counter, deque
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.pages import Html


@dataclass
class Way:
    """A link, or a form as a browser would send it untouched."""

    path: str
    pairs: list = field(default_factory=list)
    label: str = ""
    method: str = "get"

    @classmethod
    def to(cls, address, **more):
        parts = urlsplit(address)
        return cls(parts.path, parse_qsl(parts.query), **more)

    @property
    def parameters(self):
        return {name: value for name, value in self.pairs if value}

    @property
    def address(self):
        return f"{self.path}?{urlencode(self.pairs)}"


class Page(Html):
    def __init__(self, reply):
        self.status, self.here, self.ways = reply.status_code, Way.to(str(reply.url)), []
        self._link = self._form = self._select = None
        super().__init__(reply.text)

    def handle_starttag(self, tag, attrs):
        super().handle_starttag(tag, attrs)
        own = dict(attrs)
        if tag == "a" and own.get("href", "").startswith("/"):
            self._link = Way.to(own["href"])
            self.ways.append(self._link)
        elif tag == "form" and own.get("method") != "dialog":
            action = own.get("action", self.here.path)
            self._form = Way.to(action, label=own.get("aria-label", ""), method=own.get("method", "get"))
            self.ways.append(self._form)
        elif self._form and self._form.method == "get":
            self._read_field(tag, own)

    def _read_field(self, tag, own):
        pairs = self._form.pairs
        if tag == "input" and "name" in own and (own.get("type") not in ("checkbox", "radio") or "checked" in own):
            pairs.append((own["name"], own.get("value", "")))
        elif tag == "select":
            self._select = own["name"], len(pairs)
        elif tag == "option" and ("selected" in own or len(pairs) == self._select[1]):
            name, place = self._select
            pairs[place:] = [(name, own.get("value", ""))]

    def handle_data(self, data):
        super().handle_data(data)
        if self._link:
            self._link.label += data

    def handle_endtag(self, tag):
        if tag == "a":
            self._link = None
        elif tag == "form":
            self._form = None


def explore(client, start, stays, each=1):
    """Each way that was taken, with its page. Of ways that differ only in their parameters' values, `each` are taken.

    A download has no page. A page is left again only if the way there `stays`.
    """
    waiting, seen, shapes = deque([Way.to(start)]), set(), Counter()
    while waiting:
        way = waiting.popleft()
        reply = client.get(way.address)
        if "content-disposition" in reply.headers:
            yield way, None
            continue
        page = Page(reply)
        yield way, page
        for onward in page.ways if stays(way) else ():
            shape = onward.path, frozenset(onward.parameters), onward.parameters.get("show"), stays(onward)
            if onward.method == "get" and onward.address not in seen and shapes[shape] < each:
                seen.add(onward.address)
                shapes[shape] += 1
                waiting.append(onward)
