"""Keeps a pager's alerts equal to the stories that a schedule has told and that are still news.

A digest lists all of them, and its delivery sends the difference from what the pager has accepted. So an attempt goes
on where the last one stopped, and the next delivery makes up for one that failed.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from fleetdiff.model.digests import Digest, Page
from fleetdiff.model.finding import SEVERITY_RANK
from fleetdiff.model.history import FindingLife
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.notify.configured import all_destinations
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.notify.digest import site_url
from fleetdiff.notify.entries import finding_url
from fleetdiff.notify.news import Told
from fleetdiff.notify.stored_destinations import AnyDestination, LockedDestination
from fleetdiff.notify.transport import DeliveryError, Network, PagingTransport, transports
from fleetdiff.service.context import Context
from fleetdiff.store.history import records
from fleetdiff.store.notify import outbox
from fleetdiff.store.notify import pages as store
from fleetdiff.store.notify.pages import OpenPage

AFTER_A_FAILURE = timedelta(hours=1)


def pagers_of(context: Context, spec: ScheduleSpec) -> list[AnyDestination]:
    named = (each for name, each in all_destinations(context).items() if name in spec.destinations)
    return [each for each in named if issubclass(transports()[each.kind], PagingTransport)]


def with_pages(context: Context, spec: ScheduleSpec, digest: Digest, told: Mapping[str, Told]) -> Digest:
    """The digest, with a page for each story that is told and still news, the worst first."""
    lives = records.open_lives(context.db)
    stories: dict[str, list[FindingLife]] = defaultdict(list)
    for id, known in told.items():
        if (life := lives.get(id)) and life.is_news and spec.covers(life.environment, [*known.groups]):
            head = lives.get(life.folded_into or id, life)
            if head.is_news or id == known.story:
                stories[known.story].append(life)

    site, news = site_url(context), {entry.finding.id: entry.news for entry in digest.new}
    pages = []
    for story, parts in stories.items():
        life = max(parts, key=lambda each: (each.id in news, _rank(each), each.folded_into is None, each.id == story))
        page = Page(
            story=story,
            finding=life.as_news(),
            url=finding_url(site, life),
            opened_at=life.opened_at,
            news=news.get(life.id),
            may_open=spec.min_severity != "critical" or life.finding.severity == "critical",
        )
        pages.append(page)
    pages.sort(key=lambda page: (-_rank(page), page.opened_at, page.story))
    return digest.model_copy(update={"pages": pages})


def is_behind(context: Context, pager: AnyDestination, digest: Digest) -> bool:
    """Whether its alerts differ from the digest's pages, with no delivery on its way to mend that."""
    if isinstance(pager, LockedDestination):
        return False  # Its alerts are known by its settings. It catches up once they can be read.
    for last in outbox.list_deliveries(context.db, destination=pager.name, limit=1):
        if last.state == "pending" or (last.state == "failed" and context.now() - last.created_at < AFTER_A_FAILURE):
            return False
    accepted = store.pages_at(context.db, pager.name, pager.settings_hash())
    return bool(_ended(digest, accepted)) or any(_wakes(page, accepted.get(page.story)) for page in digest.pages)


def deliver(
    context: Context,
    pager: DestinationSpec,
    transport: PagingTransport,
    digest: Digest,
    network: Network,
    before_each: Callable[[], None],
) -> None:
    """`before_each` event, the outbox makes sure that the delivery is still this process's."""
    if outbox.was_overtaken(context.db, pager.name, digest):
        raise DeliveryError("a later report has gone to this pager, and this one would undo it", retry=False)
    accepted = store.pages_at(context.db, pager.name, pager.settings_hash())
    line = _Line(context, pager, transport, digest, network, before_each)
    steps = [partial(line.raise_page, page, accepted.get(page.story)) for page in digest.pages]
    steps += [partial(line.resolve, story) for story in _ended(digest, accepted)]
    refusals = []
    for step in steps:
        try:
            step()
        except DeliveryError as error:
            if error.retry:
                raise
            refusals.append(error)  # One bad event must not hold back the others.
    if refusals:
        raise refusals[0]


@dataclass(frozen=True)
class _Line:
    """Each event is noted as soon as the pager has accepted it."""

    context: Context
    pager: DestinationSpec
    transport: PagingTransport
    digest: Digest
    network: Network
    before_each: Callable[[], None]

    def raise_page(self, page: Page, before: OpenPage | None) -> None:
        severity = page.finding.severity
        if _wakes(page, before):
            if before:
                self.resolve(page.story)  # An open alert takes a graver event in silence.
        elif before and page.news and before.report_id != self.digest.id:
            severity = before.severity
        else:
            return
        self.before_each()
        self.transport.trigger(page, self.digest, self.network)
        name, settings_hash = self.pager.name, self.pager.settings_hash()
        noted = OpenPage(name, page.story, settings_hash, self.digest.schedule, self.digest.id, severity)
        store.save_page(self.context.db, noted)

    def resolve(self, story: str) -> None:
        self.before_each()
        self.transport.resolve(story, self.network)
        store.delete_page(self.context.db, self.pager.name, story)


def _wakes(page: Page, before: OpenPage | None) -> bool:
    return page.may_open and (before is None or _rank(page) > SEVERITY_RANK[before.severity])


def _ended(digest: Digest, accepted: Mapping[str, OpenPage]) -> Sequence[str]:
    wanted = {page.story for page in digest.pages}
    return [story for story, page in accepted.items() if page.schedule == digest.schedule and story not in wanted]


def _rank(holder: Page | FindingLife) -> int:
    return SEVERITY_RANK[holder.finding.severity if isinstance(holder, Page) else holder.severity]
