"""The three answers on page 1, in words for a reader who is not a statistician."""

from dataclasses import dataclass
from typing import Literal

from cpmregistry.report.formats import number, percent
from cpmregistry.study.recommendation import Check
from cpmregistry.study.result import Result
from cpmregistry.study.units import Unit
from cpmregistry.words import counted, listed

HEAVY_LOSS = 0.1


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    tone: Literal["good", "bad", "open"]
    sentences: list[str]


def answers(result: Result) -> list[Answer]:
    return [_fitness(result), _advice(result), _attention(result)]


def flagged(result: Result) -> list[Unit]:
    """The units outside the limits, gravest first."""
    order = ("alarm", "alert", "low-alarm", "low-alert")
    units = [unit for unit in result.units if unit.flag != "none"]
    return sorted(units, key=lambda unit: (order.index(unit.flag), -abs((judged_ratio(result, unit) or 1) - 1)))


def judged_expected(result: Result, unit: Unit) -> float | None:
    """The expected events against which the unit is flagged."""
    return unit.expected_centred if result.plan.units.centre else unit.expected


def judged_ratio(result: Result, unit: Unit) -> float | None:
    return unit.oe_centred if result.plan.units.centre else unit.oe


def cautions(result: Result) -> list[str]:
    account, found = result.cohort, list(result.warnings)
    lost = account.rows - result.patients
    if lost > HEAVY_LOSS * account.rows:
        found.append(f"{counted(lost, 'row')} ({percent(lost / account.rows, 0)} of those read) were left out.")
    if account.not_applied:
        reasons = listed((rule.reason for rule in account.not_applied), 3)
        found.append(
            f"The data have no column for some of the model’s exclusions, so these were not applied: {reasons}."
        )
    if stopped := result.coverage.stopped_early() if result.coverage else []:
        found.append(f"{counted(len(stopped), 'unit')} sent no data for the last three months: {listed(stopped, 8)}.")
    if failed := [trial.label for trial in result.comparison.trials if trial.failure]:
        found.append(f"Some ways of updating could not be used: {listed(failed, 4)}.")
    return found


def _fitness(result: Result) -> Answer:
    sentences = [found for check in result.recommendation.checks if (found := _finding(result, check))]
    if (c := result.metrics["c_index"].value) is not None:
        event = result.plan.event
        outcomes = "who died and one who lived" if event == "death" else f"with {event} and one without"
        sentences.append(f"Given one patient {outcomes}, it gives the first a higher risk {percent(c, 0)} of the time.")
    question = "Is the model still fit for use?"
    match result.recommendation.fit_for_use:
        case "met":
            return Answer(question, "Yes. It meets the criteria in the plan.", "good", sentences)
        case "failed":
            return Answer(question, "No. It does not meet the criteria in the plan.", "bad", sentences)
    return Answer(question, "There are too few patients to tell.", "open", sentences)


def _finding(result: Result, check: Check) -> str | None:
    value, events = check.estimate.value, f"{result.plan.event}s"
    if value is None:
        return check.estimate.note
    if check.criterion == "level":
        gap = f"{percent(abs(value - 1), 0)} {'more' if value > 1 else 'fewer'} than"
        gap = "almost exactly what" if abs(value - 1) < 0.005 else f"{value:,.1f} times what" if value >= 3 else gap
        verdicts = {
            "met": "which is within the agreed margin",
            "failed": "which is beyond both chance and the agreed margin",
            "unclear": "but the true figure could be inside or outside the agreed margin",
        }
        return f"There were {result.events:,} {events}, {gap} the model expected, {verdicts[check.verdict]}."
    if check.criterion == "spread":
        amount = "too much" if value < 1 else "too little"
        gap = "gap between low-risk and high-risk patients"
        return {
            "met": f"The {gap} is about right.",
            "failed": f"The model makes {amount} of the {gap}, which is unfair to units with an unusual mix.",
            "unclear": f"It is not yet clear whether the {gap} is right.",
        }[check.verdict]
    others_met = all(other.verdict != "failed" for other in result.recommendation.checks if other is not check)
    material = check.verdict == "failed" and others_met
    return "But an updated model predicts other patients’ outcomes materially better." if material else None


def _advice(result: Result) -> Answer:
    question, advice, comparison = "What is recommended, and why?", result.recommendation, result.comparison
    if advice.action == "keep":
        again = f" Review it again in {result.plan.every}." if result.plan.every else ""
        return Answer(
            question, "Keep the model in use.", "good", [f"No update brought a clear and material gain.{again}"]
        )
    if advice.trial is None:
        if advice.basis == "no-update-helps":
            reason = "No update could be shown to improve the model on patients who had not been used to fit it."
        else:
            needed = advice.patients_needed
            reason = (
                f"About {number(needed)} patients are needed to decide; there are {result.patients:,}."
                if needed
                else ""
            )
        return Answer(question, "Change nothing yet, and collect more data.", "open", [reason])
    trial = comparison.trials[advice.trial]
    tested_on = {
        "time": "fitted to earlier patients and tested on later ones",
        "units": "fitted in some units and, as a split by date was not possible, tested in the others",
        "rows": "fitted to some patients and, as a split by date or unit was not possible, tested on the others",
    }[comparison.design]
    tried = sum(other.failure is None for other in comparison.trials)
    standing = (
        "This one did best." if advice.basis == "best" else "This is the simplest that did about as well as the best."
    )
    method = f"Each of {tried} ways of updating was {tested_on}. {standing}" if tried > 1 else f"It was {tested_on}."
    version = result.registered_candidate
    registered = f"The new model is registered as {version}; it changes nothing until it is adopted." if version else ""
    description = trial.description and f"This {trial.description[0].lower()}{trial.description[1:]}"
    return Answer(
        question,
        f"Update the model: {trial.label.lower()}.",
        "open",
        list(filter(None, [description, method, registered])),
    )


def _attention(result: Result) -> Answer:
    question, events = "Which units need attention?", f"{result.plan.event}s"
    if result.dispersion is None:
        return Answer(question, "Units were not compared.", "open", ["The plan names no column for the unit."])
    if result.dispersion.judged < 2 and result.plan.units.centre:
        return Answer(question, "There are too few units to compare.", "open", [])
    alarms, alerts = ([unit.unit for unit in flagged(result) if unit.flag == flag] for flag in ("alarm", "alert"))
    judged = counted(result.dispersion.judged, "unit")
    against = "the other units" if result.plan.units.centre else "the model"
    sentences = [f"Each of the {judged} is compared with {against}, allowing for how ill its patients were."]
    if alarms or alerts:
        parts = [_naming(word, names) for word, names in (("alarm", alarms), ("alert", alerts)) if names]
        chance_alerts = result.dispersion.judged // 40
        by_chance = f", or up to {chance_alerts} here" if chance_alerts > 1 else ""
        headline = "; ".join(parts) + "."
        headline = headline[0].upper() + headline[1:]
        sentences.append(
            f"An alarm means far more {events} than expected, and an alert means more. Chance alone gives an alarm "
            f"to at most 1 unit in 1,000, and an alert to 1 in 40{by_chance}. A flag is a reason to check the data "
            "and then the care; it does not prove poor care."
        )
    else:
        headline = "No unit has an alarm or an alert."
    if hidden := [unit.unit for unit in result.units if unit.flag_poisson == "alarm" and unit.flag != "alarm"]:
        sentences.append(
            "Units differ more than chance explains, so the limits were widened. Without that, "
            f"{listed(hidden, 4)} would {'also ' if alarms else ''}have an alarm."
        )
    return Answer(question, headline, "bad" if alarms else "open" if alerts or hidden else "good", sentences)


def _naming(flag: str, units: list[str]) -> str:
    if len(units) > 3:
        return f"{flag}s for {len(units):,} units"
    plural = "s" if len(units) > 1 else ""
    bare_codes = all(len(unit) <= 4 for unit in units)
    return f"{flag}{plural} for {f'unit{plural} ' if bare_codes else ''}{listed(units)}"
