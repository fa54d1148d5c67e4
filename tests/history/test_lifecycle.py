"""Findings' lives and what a schedule says of them, on findings made by hand."""

from datetime import timedelta

import pytest

from fleetdiff.config.model import Config
from fleetdiff.config.tables import HistorySettings
from fleetdiff.model.finding import Waived
from fleetdiff.model.node import Node, Placement, Template
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.notify.news import sort_out
from fleetdiff.service.history import lifecycle
from fleetdiff.service.history.evidence import Census
from tests.support.digests import NOW, finding

ZONE_A = ("a1", "a2", "a3")
DRIFT = finding(nodes=ZONE_A)


class Story:
    """Nodes are in the group that their id starts with. After each step, a schedule says what is news."""

    def __init__(self, **schedule):
        self.now = self.previous_at = NOW
        self.config = Config()
        self.spec = ScheduleSpec(name="s", cron="* * * * *", **schedule)
        self.nodes, self.silent, self.known, self.told, self.events, self.messages = {}, {}, {}, {}, [], []
        self.launch(*ZONE_A, "b1", "b2", "b3", days=10)

    def launch(self, *ids, pool="gpu", **ago):
        at = self.now - timedelta(**ago)
        templates = {"sysctl": Template.of("sysctl", {}), "image": Template.of("image", {"instance_type": pool})}
        for id in ids:
            node = Node(id, self.now, {"pool": pool}, templates, launched_at=at, booted_at=at)
            self.nodes[id] = node.placed(Placement("train", id[0], "by its id", pool))

    def silence(self, *ids):
        self.silent |= {id: self.nodes.pop(id) for id in ids}

    def step(self, *findings, times=1, minutes=60, tell=True):
        for _ in range(times):
            self.now += timedelta(minutes=minutes)
            for node in self.nodes.values():
                node.collected_at = self.now
            census = Census(self.now, self.config)
            stale = [node for node in self.silent.values() if self.now - node.seen_at <= timedelta(days=1)]
            census.add("train", self.nodes.values(), stale)
            touched, events = lifecycle.advance(self.known, lifecycle.sightings(findings), census, HistorySettings())
            self.known |= {tracked.life.id: tracked for tracked in touched}
            self.events += [event.kind for event in events if not event.folded]
            if tell:
                self._tell()

    def _tell(self):
        lives = {id: tracked.life for id, tracked in self.known.items()}
        times = {"now": self.now, "since": self.previous_at}
        self.telling = telling = sort_out(lives, self.told, self.spec, **times)
        self.told = telling.told_if_sent if telling.is_news else telling.told_if_quiet
        if telling.is_news:
            self.previous_at = self.now
            self.messages += [f"{news} {life.id}" for life, news in telling.new]
            self.messages += [f"resolved {life.id}" for life in telling.resolved + telling.came_and_went]

    def life(self, id="f1"):
        return self.known[id].life


@pytest.fixture
def story():
    return Story()


def test_a_finding_opens_once_resolves_once_and_can_reopen(story):
    story.step(DRIFT, times=5)
    story.step(times=100)
    story.step(DRIFT)
    assert story.events == ["opened", "resolved", "reopened"]
    assert story.messages == ["new f1", "resolved f1", "reopened f1"]
    assert story.life().first_seen_at < story.life().opened_at == story.now


def test_a_quick_flicker_is_one_message(story):
    for _ in range(50):
        story.step(DRIFT, minutes=5)
        story.step(times=3, minutes=5)
    assert story.messages == ["new f1"]


def test_a_daily_flicker_is_learnt_and_a_real_fix_is_still_told(story):
    for _ in range(20):
        story.step(DRIFT)
        story.step(times=23)
    assert story.messages == ["new f1", "resolved f1", "reopened f1"]
    story.step(times=30)
    assert story.messages[3:] == ["resolved f1"]


def test_silence_never_resolves_and_in_the_end_the_finding_lapses(story):
    story.step(DRIFT)
    story.silence(*ZONE_A)
    story.step(times=24 * 13)
    assert (story.life().state, story.life().unverified[:27]) == ("open", "3 nodes that had it stopped")
    story.step(times=48)
    assert story.events == ["opened", "lapsed"]
    assert story.messages == ["new f1"]
    assert [life.id for life in story.telling.lapsed] == ["f1"]


def test_fixing_the_last_node_that_reports_does_not_speak_for_the_silent_ones(story):
    story.step(DRIFT)
    story.silence("a1", "a2")
    story.step(finding(nodes=["a3"]), times=2)
    story.step(times=5)
    assert story.life().state == "open"
    story.step(times=24)
    assert story.life().state == "resolved"


def test_old_healthy_peers_do_not_vouch_for_a_silent_outlier(story):
    story.step(finding(kind="outlier"))
    story.silence("a1")
    story.step(times=72)
    assert story.life().state == "open"


def test_a_node_that_left_on_purpose_takes_its_finding_along(story):
    story.step(finding(kind="outlier"))
    del story.nodes["a1"]
    story.step(times=2)
    assert story.life().state == "resolved"


def test_healthy_replacements_resolve_it_but_not_too_few_nor_another_pools(story):
    story.step(DRIFT)
    story.silence(*ZONE_A)
    story.launch("a4")
    story.launch("a7", "a8", "a9", pool="cpu")
    story.step(times=6)
    assert story.life().state == "open"
    story.launch("a5", "a6")
    story.step(times=2)
    assert story.messages == ["new f1", "resolved f1"]


def test_an_unread_section_does_not_resolve(story):
    story.step(DRIFT)
    story.nodes["a2"].unread = {"sysctl": "permission denied"}
    story.step(times=48)
    assert story.life().unverified == "sysctl could not be read on nodes that had it"
    story.nodes["a2"].unread = {}
    story.step(times=2)
    assert story.life().state == "resolved"


def test_drift_is_not_resolved_by_the_other_side_falling_silent(story):
    story.step(DRIFT)
    story.silence("b1", "b2", "b3")
    story.step(times=48)
    assert story.life().unverified == "the nodes that it was compared with no longer report"


def test_a_reboot_is_no_cure_for_a_leak(story):
    leak = finding(kind="hazard", hazard="cgroup_leak")
    story.step(leak)
    story.nodes["a1"].booted_at = story.now
    story.step(times=5)
    story.step(leak)
    assert story.events == ["opened"]


@pytest.mark.parametrize(("builds_up", "events"), [("6h", ["opened"]), (None, ["opened", "resolved", "reopened"])])
def test_a_reboot_is_no_cure_for_a_rule_that_builds_up(story, builds_up, events):
    story.config = Config(hazard=[{"name": "fds", "key": "k", "above": 1, "message": "m", "builds_up": builds_up}])
    leak = finding(kind="hazard", hazard="rule:fds")
    story.step(leak)
    story.nodes["a1"].booted_at = story.now
    story.step(times=5)
    story.step(leak)
    assert story.events == events


def test_churn_among_sick_nodes_is_no_event_and_leaves_no_trail(story):
    for generation in range(100):
        story.silence(*(id for id in list(story.nodes) if id[0] == "a"))
        ids = [f"a{generation}-{n}" for n in range(3)]
        story.launch(*ids)
        story.step(finding(nodes=ids))
    assert story.events == ["opened"]
    assert set(story.known["f1"].memory.trail.carriers) == set(ids)


def test_folding_and_unfolding_are_one_story(story):
    cause = finding("cause", folded=[DRIFT])
    for findings in ([cause], [DRIFT], [cause], [DRIFT]):
        story.step(*findings, times=3)
    assert story.messages == ["new cause"]
    story.step(times=24)
    assert story.messages == ["new cause", "resolved cause"]


SECOND, LOOP = finding("f2", nodes=ZONE_A), finding("f2", nodes=ZONE_A, kind="hazard")


@pytest.mark.parametrize(
    ("both", "second"),
    [
        (finding(nodes=ZONE_A, folded=[SECOND]), SECOND),
        (finding("f2", nodes=ZONE_A, folded=[DRIFT]), SECOND),
        (finding(nodes=ZONE_A, folded=[LOOP]), LOOP),
    ],
    ids=["folded", "on top", "hazard"],
)
def test_a_second_matter_on_the_same_nodes_opens_and_resolves_by_itself(story, both, second):
    for findings in ([DRIFT], [both], [DRIFT, second], [both], [second]):
        story.step(*findings, times=3)
    assert story.messages == ["new f1", "new f2", "resolved f1"]
    story.step(times=3)
    assert story.messages[3:] == ["resolved f2"]


def test_one_more_symptom_of_a_known_hazard_is_no_news(story):
    story.step(finding(kind="hazard"))
    story.step(finding(kind="hazard", folded=[LOOP]), times=2)
    story.step(times=2)
    assert story.messages == ["new f1", "resolved f1"]


@pytest.mark.parametrize(("calm_days", "told"), [(2, ["new f1"]), (4, ["new f1", "worse f1"])])
def test_a_finding_that_has_long_been_milder_is_told_when_it_flares_up(story, calm_days, told):
    story.step(finding(severity="critical"), times=24 * 5)
    story.step(finding(), times=24 * calm_days)
    story.step(finding(severity="critical"), times=2)
    assert story.messages == told


def test_an_outlier_that_becomes_drift_is_told_once_more(story):
    for kind in ("outlier", "drift", "outlier", "drift"):
        story.step(finding(kind=kind), times=2)
    assert story.messages == ["new f1", "spread f1"]


def launch_badly(story, id, **fields):
    story.launch(id)
    story.step(finding(kind="hazard", nodes=[id], groups=id[0], **fields), minutes=10)
    del story.nodes[id]


@pytest.mark.parametrize(("hours_apart", "told"), [(12, []), (1, ["new f1"])])
def test_bad_launches_are_told_only_when_they_come_in_a_row(story, hours_apart, told):
    for number in range(10, 16):
        launch_badly(story, f"a{number}")
        story.step(times=hours_apart)
    assert story.messages == told


def test_a_critical_finding_on_new_nodes_does_not_wait(story):
    launch_badly(story, "a4", severity="critical")
    assert story.messages == ["new f1"]


def test_a_bad_launch_in_another_group_is_no_spread_and_does_not_hide_one(story):
    story.step(finding(kind="hazard"))
    story.step(minutes=1)
    launch_badly(story, "b4")
    assert story.messages == ["new f1"]
    story.step(finding(kind="hazard", nodes=["b1"], groups="b"))
    assert story.messages == ["new f1", "spread f1"]


def test_a_schedule_for_one_group_hears_the_end_though_its_group_was_fixed_first():
    story = Story(groups=["b"])
    for groups in ("ab", "a", "ac"):
        story.step(finding(kind="hazard", groups=groups))
    story.step(times=2)
    assert story.messages == ["new f1", "resolved f1"]


def test_a_worse_cause_is_told_though_what_it_folds_is_known(story):
    story.step(DRIFT)
    story.step(finding("cause", severity="critical", folded=[DRIFT]), times=3)
    assert story.messages == ["new f1", "worse cause"]


@pytest.mark.parametrize(("least", "told"), [("warning", ["new f1"]), ("info", ["new f1", "worse f1"])])
def test_a_rollout_that_stalls_into_drift_is_told_once_as_an_alarm(least, told):
    story = Story(min_severity=least)
    for _ in range(3):
        story.step(finding(kind="rollout", severity="info"), times=2)
        story.step(finding(), times=2)
    assert story.messages == told
    assert story.events[:2] == ["opened", "changed"]


def test_a_hazard_that_spreads_is_told_once_for_each_group(story):
    for groups in ("a", "ab", "a", "ab"):
        story.step(finding(kind="hazard", groups=groups, folded=[finding("everywhere", groups="ab")]), times=2)
    assert story.messages == ["new f1", "spread f1"]


def test_a_waiver_silences_a_finding_until_it_ends(story):
    waiver = Waived(id="w", reason="known", author="oncall", expires_at=NOW + timedelta(days=2))
    story.step(DRIFT)
    story.step(finding(waiver=waiver), times=3)
    assert ([life.id for life in story.telling.expiring], story.telling.still_open) == (["f1"], [])
    story.step(DRIFT, times=3)
    assert story.events == ["opened", "waived", "unwaived"]
    assert story.messages == ["new f1", "unwaived f1"]


@pytest.mark.parametrize(("severity", "told"), [("warning", []), ("critical", ["resolved f1"])])
def test_what_came_and_went_between_runs_is_listed_and_news_only_if_critical(story, severity, told):
    story.step(finding(severity=severity), tell=False)
    story.step(times=2, tell=False)
    story.step()
    assert [life.id for life in story.telling.came_and_went] == ["f1"]
    story.step(times=2)
    assert story.messages == told


@pytest.mark.parametrize("scope", [{"environments": ["serve*"]}, {"groups": ["b"]}, {"min_severity": "critical"}])
def test_a_schedule_hears_nothing_from_outside_its_scope(scope):
    story = Story(**scope)
    story.step(DRIFT)
    story.step(times=3)
    assert (story.events, story.messages) == (["opened", "resolved"], [])
