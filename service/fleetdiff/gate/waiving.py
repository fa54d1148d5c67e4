"""Waivers: a finding or some facts are accepted, for the values that they have now, until a time."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, get_args

from fleetdiff.model.errors import InputError
from fleetdiff.model.finding import (
    DANGERS,
    DIFFERENCES,
    Fact,
    Finding,
    Severity,
    Waived,
    dangers_under,
    own_facts,
    ranked,
    unfolded,
)
from fleetdiff.model.globs import matches
from fleetdiff.model.report import Report, with_verdicts
from fleetdiff.model.times import stamp
from fleetdiff.model.waivers import ABSENT, Waiver, WaiverSpec

# The most urgent first: other values, other groups, a finding that other facts keep open; and nothing to cover.
Effect = Literal["changed", "spread", "partly", "covers", "idle"]

_SHORTEST_PREFIX = 4


def given_for(spec: WaiverSpec, findings: Iterable[Finding], now: datetime) -> tuple[WaiverSpec, str]:
    """The waiver with today's values written into it, and the title of what it covers."""
    if spec.expires_at <= now:
        raise InputError(f"the expiry, {stamp(spec.expires_at)}, has passed: it is now {stamp(now)}")
    near = [each for each in unfolded(findings) if spec.environment in (None, each.environment)]
    return _for_finding(spec, spec.finding, near) if spec.finding else _for_facts(spec, near)


def _for_finding(spec: WaiverSpec, wanted: str, findings: Sequence[Finding]) -> tuple[WaiverSpec, str]:
    found = {
        each.id: each
        for each in findings
        if each.id == wanted or (len(wanted) >= _SHORTEST_PREFIX and each.id.startswith(wanted))
    }
    if not found and spec.says_which_values:
        return spec, ""
    if len(found) != 1:
        raise InputError(f"{'several findings start with' if found else 'no open finding has the id'} {wanted!r}")
    [finding] = found.values()
    update: dict[str, Any] = {"finding": finding.id, "environment": finding.environment}
    if not spec.says_which_values:
        update |= {"fingerprint": finding.fingerprint} if finding.fingerprint else {"any_value": True}
    if finding.kind in DANGERS:
        update["groups"] = spec.groups or finding.groups
        update["folded"] = spec.folded or [each.id for each in dangers_under(finding)]
    return spec.model_copy(update=update), finding.title


def _for_facts(spec: WaiverSpec, findings: Sequence[Finding]) -> tuple[WaiverSpec, str]:
    values: dict[str, list[str]] = {}
    title = ""
    for finding in findings:
        for fact in own_facts(finding) if finding.kind in DIFFERENCES else ():
            if matches(fact.key, spec.facts):
                values[fact.key] = sorted({*values.get(fact.key, ()), *_values_of(fact)})
                title = title or finding.title
    if spec.says_which_values:
        return spec, title
    if not values:
        raise InputError(
            f"no open difference is caused by {spec.subject}; to waive one that is still to come, "
            "give its values, or accept any value"
        )
    return spec.model_copy(update={"values": values}), title


def waives_nothing(spec: WaiverSpec, findings: Iterable[Finding]) -> list[str]:
    """Its globs that name no open difference."""
    near = (each for each in unfolded(findings) if spec.environment in (None, each.environment))
    keys = {fact.key for finding in near if finding.kind in DIFFERENCES for fact in finding.facts}
    return [glob for glob in spec.facts if not any(matches(key, [glob]) for key in keys)]


def left_open(spec: WaiverSpec, findings: Iterable[Finding]) -> list[str]:
    """Keys that share a finding with the waived facts, and keep it open."""
    keys: set[str] = set()
    for finding in findings:
        if finding.kind in DIFFERENCES and finding.waiver is None and spec.environment in (None, finding.environment):
            own = {fact.key for fact in own_facts(finding)}
            if waived := {key for key in own if matches(key, spec.facts)}:
                keys |= own - waived
    return sorted(keys)


def effect_of(waiver: Waiver, findings: Iterable[Finding]) -> Effect:
    """What an active waiver does to these findings, to which the waivers have been applied."""
    effects: set[Effect] = set()
    for finding in unfolded(findings):
        if waiver.environment not in (None, finding.environment):
            continue
        facts = [fact for fact in own_facts(finding) if finding.kind in DIFFERENCES and matches(fact.key, waiver.facts)]
        if waiver.finding == finding.id:
            has_its_values = waiver.any_value or waiver.fingerprint == finding.fingerprint
        elif facts:
            has_its_values = all(_covers(waiver, fact) for fact in facts)
        else:
            continue
        if not has_its_values:
            effects.add("changed")
        elif not _reaches(waiver, finding):
            effects.add("spread")
        else:
            effects.add("covers" if finding.waiver else "partly")
    return next((effect for effect in get_args(Effect) if effect in effects), "idle")


def apply_waivers(
    report: Report, waivers: Iterable[Waiver], fail_on: Severity = "warning", *, now: datetime | None = None
) -> Report:
    """Marks what is waived, lifts out what a waiver would hide, and judges again. Expiry goes by `now` or `as_of`."""
    active = [waiver for waiver in waivers if waiver.state(now or report.as_of) == "active"]
    if active:
        findings = [each for finding in report.findings for each in _applied(finding, active)]
        report = report.model_copy(update={"findings": ranked(findings)})
    return with_verdicts(report, fail_on)


def _applied(finding: Finding, waivers: Sequence[Waiver]) -> Iterator[Finding]:
    waiver = _covering(finding, waivers)
    if waiver is None:
        folded = [each for child in finding.folded for each in _applied(child, waivers)]
        yield finding.model_copy(update={"folded": folded}) if folded else finding
        return
    mark = Waived(id=waiver.id, reason=waiver.reason, author=waiver.author, expires_at=waiver.expires_at)
    with_it = waiver.folded if finding.kind in DANGERS else []
    lifted: list[Finding] = []
    yield _waived(finding, mark, with_it, lifted)
    for danger in lifted:
        yield from _applied(danger, waivers)


def _waived(finding: Finding, mark: Waived, with_it: Sequence[str], lifted: list[Finding]) -> Finding:
    """Marks all that is folded under it, but for the hazards not named in `with_it`: those go into `lifted`."""
    kept = []
    for child in finding.folded:
        if child.kind in DANGERS and child.id not in with_it:
            lifted.append(child)
        else:
            kept.append(_waived(child, mark, with_it, lifted))
    return finding.model_copy(update={"waiver": mark, "folded": kept})


def _covering(finding: Finding, waivers: Sequence[Waiver]) -> Waiver | None:
    near = [waiver for waiver in waivers if _reaches(waiver, finding)]
    for waiver in near:
        if waiver.finding == finding.id and (waiver.any_value or waiver.fingerprint == finding.fingerprint):
            return waiver
    if finding.kind not in DIFFERENCES:
        return None
    # Unrelated changes can share a finding. It is waived only when each of them is.
    used = []
    for fact in own_facts(finding):
        covers = [waiver for waiver in near if _covers(waiver, fact)]
        if not covers:
            return None
        used.append(max(covers, key=lambda waiver: waiver.expires_at))
    return min(used, key=lambda waiver: waiver.expires_at, default=None)


def _reaches(waiver: Waiver, finding: Finding) -> bool:
    in_its_groups = not waiver.groups or set(finding.groups) <= set(waiver.groups)
    return waiver.environment in (None, finding.environment) and in_its_groups


def _covers(waiver: Waiver, fact: Fact) -> bool:
    if not matches(fact.key, waiver.facts):
        return False
    allowed = {value for key, values in waiver.values.items() if matches(fact.key, [key]) for value in values}
    return waiver.any_value or _values_of(fact) <= allowed


def _values_of(fact: Fact) -> set[str]:
    return {ABSENT if each.value is None else each.value.strip() for each in fact.values}
