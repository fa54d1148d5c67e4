"""Jinja's environment for the files in html/, and the addresses of pages and static files."""

import hashlib
import operator
from datetime import datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlencode

import jinja2

from fleetdiff.model import times, words
from fleetdiff.model.times import format_time
from fleetdiff.render import explanation
from fleetdiff_web import formatting

STATIC = Path(__file__).parent / "static"


class _Cleared:
    def __str__(self) -> str:
        return ""


CLEARED = _Cleared()  # As the value of `at` or of `kept`, makes a link leave the visitor's time, or filters, behind.


def url(path: str, /, **parameters: object) -> str:
    pairs = [
        (name, format_time(value) if isinstance(value, datetime) else str(value))
        for name, given in parameters.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None and value != ""
    ]
    return f"{path}?{urlencode(pairs, safe=':/')}" if pairs else path


def finding_url(finding_id: str, at: datetime | _Cleared | None = None) -> str:
    """`at` is for another time than the visitor's."""
    return url(f"/findings/{quote(finding_id, safe='')}", at=at)


@cache
def static(name: str) -> str:
    """The address changes with the content, so browsers may keep the file for ever."""
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10]}"


html = jinja2.Environment(
    loader=jinja2.PackageLoader("fleetdiff_web", "html"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
html.globals.update(url=url, finding_url=finding_url, static=static, CLEARED=CLEARED)
html.tests.update(holds=operator.contains)
html.filters.update(
    at_slashes=formatting.at_slashes,
    breakable=formatting.breakable,
    clip=words.clip,
    counted=words.counted,
    duration=times.duration,
    field_time=formatting.field_time,
    how_sure=explanation.how_sure,
    number=words.number,
    progress_rows=formatting.progress_rows,
    relative=formatting.relative,
    sentence=formatting.sentence,
    searched=explanation.searched,
    share=explanation.share,
    stamp=times.stamp,
    with_code=formatting.with_code,
    with_headings=formatting.with_headings,
)
