"""Two nodes side by side, one file on both of them, or two files that the visitor uploads."""

from collections.abc import Sequence
from contextlib import suppress

from starlette.responses import Response

from fleetdiff.config.files import as_saved
from fleetdiff.engine.grouping import place
from fleetdiff.facts.split import split
from fleetdiff.model.errors import InputError, NotFound, about
from fleetdiff.model.node import Node
from fleetdiff.model.snapshot import SnapshotError, gunzip, parse_snapshot
from fleetdiff.parsers.files import file_facts
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import url
from fleetdiff_web.scene import evaluation_for, node_at
from fleetdiff_web.views import pair
from fleetdiff_web.views.grid import Column, Line, weight
from fleetdiff_web.views.paging import MOST_BYTES, Page, page_within
from fleetdiff_web.views.symptoms import symptoms_on
from fleetdiff_web.visit import Visit

pages = Pages()


@pages.get("/side-by-side")
def show(visit: Visit) -> Response:
    ids = [visit.query(side).strip() for side in ("left", "right")]
    if not all(ids):
        return visit.render("pair_form.html", at=visit.at)
    try:
        left, right = (node_at(visit, node_id) for node_id in ids)
    except (NotFound, InputError) as error:
        visit.refuse(error)
        return visit.render("pair_form.html", at=visit.at)
    name = visit.query("file")
    columns = [
        Column(node.id, place(node.labels, visit.context.config).group, url("/node", id=node.id))
        for node in (left, right)
    ]
    texts = [pair.texts_of(node) for node in (left, right)]
    words = visit.query("q").casefold().split()
    config, comparisons = visit.context.config, evaluation_for(visit).comparisons
    homes = [comparisons.get(place(node.labels, config).environment) for node in (left, right)]
    expected = pair.expected_between(left, right, homes[0]) if homes[0] else {}
    every = pair.node_pairs(left, right, expected, symptoms_on((left, right), config, filter(None, homes)))
    lists = {kind: [each for each in own if _holds(each, words)] for kind, own in every.items()}
    kind = visit.choice("show", *lists)
    if name and not any(name in own for own in texts):
        raise NotFound(f"neither node sent the text of {name!r}")
    one, other = (own.get(name, "") for own in texts)
    pairs = pair.line_pairs(one, other) if name else lists[kind]
    return visit.render(
        "pair.html",
        show=kind,
        columns=columns,
        counts={kind: len(own) for kind, own in lists.items()},
        line_ends=pair.line_ends_apart(one, other),
        lacking=[node.id for node, own in zip((left, right), texts, strict=True) if name and name not in own],
        files=sorted(name for name in {*texts[0], *texts[1]} if texts[0].get(name) != texts[1].get(name))[:200],
        page=_page(pairs, columns, visit.whole_number("start")),
    )


def _holds(each: pair.Pair, words: Sequence[str]) -> bool:
    text = "\n".join((each.key, each.left or "", each.right or "")).casefold() if words else ""
    return all(word in text for word in words)


def _page(
    pairs: Sequence[pair.Pair], columns: Sequence[Column], start: int = 0, budget: int = MOST_BYTES
) -> Page[Line]:
    return page_within(pairs, start, lambda each: each.line(columns), weight, budget)


@pages.post("/side-by-side", needs="read", again=show)
def compare_uploads(visit: Visit) -> Response:
    if visit.uploads.keys() != {"first", "second"}:
        raise InputError("choose two files")
    uploads = [visit.uploads["first"], visit.uploads["second"]]
    columns = [Column(name, side) for (name, _), side in zip(uploads, ("the first", "the second"), strict=True)]
    contents = [_unzipped(name, data) for name, data in uploads]
    if (facts := _between_snapshots(visit.context, contents)) is not None:
        lines, saved = None, ""
    else:
        one, other = (_text(name, data) for (name, _), data in zip(uploads, contents, strict=True))
        path = "/" + uploads[0][0].removesuffix(".gz")
        facts = _between_texts(visit.context, path, one, other)
        lines = _page(pair.line_pairs(one, other), columns, budget=MOST_BYTES // 2)
        recoded = one == other and contents[0] != contents[1]
        saved = "The texts are the same, in different encodings." if recoded else pair.line_ends_apart(one, other)
    return visit.render("pair_uploads.html", columns=columns, facts=_page(facts, columns), lines=lines, saved=saved)


@apart
def _between_snapshots(context: Context, contents: Sequence[bytes]) -> list[pair.Pair] | None:
    """None unless both are snapshots."""

    def compare() -> list[pair.Pair] | None:
        left, right = map(_as_node, contents)
        if not (left and right):
            return None
        return pair.node_pairs(left, right, {}, symptoms_on((left, right), context.config))["differences"]

    return context.bounded("comparing the snapshots", len(contents), compare)


@apart
def _between_texts(context: Context, path: str, *texts: str) -> list[pair.Pair]:
    return context.bounded(
        "comparing the files", len(texts), lambda: pair.differing(*(file_facts(path, each) for each in texts))
    )


def _unzipped(name: str, data: bytes) -> bytes:
    with about(name):
        return gunzip(data) if data.startswith(b"\x1f\x8b") else data


def _as_node(data: bytes) -> Node | None:
    try:
        return split(parse_snapshot(data))
    except SnapshotError:
        return None


def _text(name: str, data: bytes) -> str:
    with suppress(ValueError):
        if "\0" not in (text := as_saved(data)):
            return text
    raise InputError(f"{name} is not a text file")
