"""The words and pictures for risk in the population."""

from typing import TYPE_CHECKING

from incog.errors import counted
from incog.report.page import Bars, Block, Grid, Section, percent

if TYPE_CHECKING:
    from incog.jobs.results import Assessment
    from incog.risk.population.results import PopulationRisk

_ESTIMATORS = {
    "pitman": "Pitman",
    "zayatz": "Zayatz",
    "snb": "Slide negative binomial",
    "dankar": "Dankar's rule",
    "loglinear": "Log-linear (Skinner and Shlomo)",
    "resampling": "Resampling (Bandara)",
}


def uniques_sentence(population: "PopulationRisk") -> str:
    uniques, everyone = population.uniques, f"the population of {population.size:,.0f}"
    if population.basis == "table":
        return f"{counted(round(uniques.estimate), 'row')} of this file match no one else in {everyone}."
    return (
        f"About {_count(uniques.estimate)} of this file's rows match no one else in {everyone} "
        f"(95% interval: {uniques.low:,.0f} to {uniques.high:,.0f})."
    )


def _count(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 or count % 1 == 0 else f"{count:.2g}"


def population_section(result: "Assessment") -> Section:
    title, population = "Risk in the population", result.population
    if population is None:
        advice = "Not measured. If this file is a sample, add --population N to learn who is unique in the population."
        return Section(title, [] if result.tables else [advice])
    marketer, journalist, is_exact = population.marketer, population.journalist, population.basis == "table"
    interval = "" if is_exact else f" (95% interval: {percent(marketer.low)} to {percent(marketer.high)})"
    found = {"Exact" if is_exact else "incog's estimate": population.uniques.estimate}
    found |= {
        _ESTIMATORS[name]: each.in_file for name, each in population.estimators.items() if each.in_file is not None
    }
    blocks: list[Block] = [
        f"The file holds {percent(population.fraction)} of the population. {uniques_sentence(population)}",
        "Someone who matches every row against a register of the population (marketer) is right "
        f"{percent(marketer.estimate)} of the time{interval}.",
        f"Someone who picks the most exposed row (journalist) {'has' if is_exact else 'can expect'} a chance of "
        f"{percent(journalist.max)}, and for {counted(journalist.rows_above_threshold, 'row')} it is above "
        f"{percent(result.risk.threshold)}.",
        Bars(
            "Share of rows that are unique in the file, and in the population by each estimator.",
            ["Unique in the file", *found],
            {"Share": [min(1.0, count / result.rows) for count in (result.sample_uniques, *found.values())]},
        ),
        "The published estimators are shown for comparison. They give no interval, and can be far off.",
        Grid(
            ["Estimator", "Population uniques in this file"],
            [
                [_ESTIMATORS[name], f"no estimate: {each.failure}" if each.in_file is None else _count(each.in_file)]
                for name, each in population.estimators.items()
            ],
            numeric_from=2,
        ),
    ]
    return Section(title, blocks)


def weighted_section(result: "Assessment") -> Section:
    weighted = result.weighted
    if weighted is None:
        return Section("", [])
    risks = {"A person": weighted.individual} | (
        {"Anyone in their household": weighted.household} if weighted.household else {}
    )
    attacker = {
        "journalist": "Going by the survey weights alone, someone with a register of the population (journalist)",
        "prosecutor": "Someone who knows who is in the file (prosecutor)",
    }[weighted.attacker]
    blocks: list[Block] = [
        f"{attacker} would find {_count(weighted.individual.expected_matches)} of these people, and the most exposed "
        f"with a chance of {percent(weighted.individual.max)}."
    ]
    if weighted.household:
        blocks.append(
            "Finding one member gives a whole household away, which raises that to "
            f"{_count(weighted.household.expected_matches)} people, and {percent(weighted.household.max)} at most."
        )
    if weighted.attacker == "journalist":
        wildcards = ", and count wildcards" if weighted.uses_wildcards else ""
        blocks.append(f"These figures follow sdcMicro's formulas. They have no interval{wildcards}.")
    series = {"Mean": [each.mean for each in risks.values()], "Highest": [each.max for each in risks.values()]}
    return Section("Individual and household risk", [*blocks, Bars("The chance of being found.", list(risks), series)])


def wildcard_section(result: "Assessment") -> Section:
    counts = result.wildcards
    if counts is None:
        return Section("", [])
    return Section(
        "With wildcards",
        [
            f"If a missing value is taken to match anything, {counted(counts.sample_uniques, 'row')} match no one "
            f"else, and the smallest group holds {counts.k:,}. That understates the prosecutor's risk, since a gap "
            "can be known too.",
            Bars(
                "Share of rows that match no one else.",
                ["Read literally", "With wildcards"],
                {"Share": [result.sample_uniques / result.rows, counts.sample_uniques / result.rows]},
            ),
        ],
    )
