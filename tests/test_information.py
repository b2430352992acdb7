from collections import Counter
from math import exp, inf, log, log2

import numpy as np
import pytest
from coded_tables import TABLES, crowds, matches, sdcmicro, seeded, some_people
from pytest import approx

from incog.risk.disclosure import attribute_disclosure
from incog.risk.information import asymmetric_entropy, entropies, information, renyi
from incog.risk.isolation import isolates, isolation
from incog.table.classes import find_classes

each_table = pytest.mark.parametrize(
    "columns", [*TABLES.values(), seeded(1, 25, (2,) * 70)], ids=[*TABLES, "70 columns"]
)


def rows_of(columns):
    return len(next(iter(columns.values())))


def shannon(*columns):
    counts = Counter(zip(*columns, strict=True))
    return -sum(count / counts.total() * log2(count / counts.total()) for count in counts.values())


def test_the_entropy_family_on_a_worked_example():
    counts = np.array([4, 2, 0, 1, 1])
    expected = {"hartley": 2, "shannon": 1.75, "collision": log2(64 / 22), "min": 1, "normalised": 0.875}
    assert vars(entropies(counts)) == approx({**expected, "relative": 0.25})
    assert renyi(counts, 0.5) == approx(2 * log2(0.5**0.5 + 0.5 + 2 * 0.125**0.5))
    assert renyi(counts, 5000) == approx(renyi(counts, inf), abs=1e-3)
    assert asymmetric_entropy(np.array([0, 0.2, 0.5, 1]), np.full(4, 0.2)) == approx([0, 1, 0.25 / 0.34, 0])


@each_table
def test_information_matches_brute_force(columns):
    rows, known = rows_of(columns), list(columns.values())
    secret, people = seeded(20, rows, (4,))["c0"], some_people(columns)
    result = information(columns, {"secret": secret}, people)
    leak, sizes = result.sensitive["secret"], crowds(columns, columns, people)
    assert list(vars(result.anonymity_set).values()) == approx([sizes.min(), np.median(sizes), sizes.mean()])
    assert result.classes.shannon == approx(shannon(*known))
    unknown = shannon(secret, *known) - shannon(*known)
    assert (leak.conditional, leak.mutual) == approx((unknown, shannon(secret) - unknown))
    assert leak.normalised_mutual * shannon(secret) == approx(leak.mutual)
    for name, codes in columns.items():
        others = [each for other, each in columns.items() if other != name]
        assert result.columns[name].conditional == approx(shannon(*known) - shannon(*others))
        assert leak.mutual_by_column[name] == approx(shannon(secret) + shannon(codes) - shannon(secret, codes))
        assert leak.conditional_mutual_by_column[name] == approx(shannon(secret, *others) - shannon(*others) - unknown)
    pairs = [
        [(count / len(group), np.mean(secret == value)) for value, count in Counter(secret[group]).items()]
        for group in matches(columns, columns, rows)
    ]
    assert leak.worst_relative == approx(max(sum(q * log2(q / p) for q, p in each) for each in pairs))
    terms = [sum(q * (1 - q) / ((1 - 2 * p) * q + p * p) for q, p in each if q < 1) for each in pairs]
    assert leak.asymmetric == approx(np.mean(terms) / len(set(secret)))


def test_a_secret_that_only_two_columns_together_reveal():
    first, second = np.arange(4000) % 2, np.arange(4000) // 2 % 2
    leak = information({"first": first, "second": second}, {"secret": first ^ second}).sensitive["secret"]
    assert leak.mutual_by_column == approx({"first": 0, "second": 0})
    assert leak.conditional_mutual_by_column == approx({"first": 1, "second": 1})
    assert leak.mutual_by_chance < 0.01


@pytest.mark.parametrize("case", ["ldiv_adult", "ldiv_testdata"])
def test_diversity_matches_sdcmicro(shared, case):
    config, expected, table = sdcmicro(shared, case)
    values = table[config["sensitive"]].codes
    classes = find_classes([table[name].codes for name in config["keys"]], len(values))
    result = attribute_disclosure(classes.labels, values, np.zeros(len(classes.sizes)), c=config["c"])
    for kind in ("distinct", "entropy", "recursive"):
        spread = getattr(result, f"{kind}_l")
        assert spread.by_row[:20] == approx(expected["first20"][kind], rel=1e-9)
        for figure in ("min", "mean", "max"):
            assert getattr(spread, figure) == approx(expected[figure][kind], rel=1e-9)
    assert result.homogeneous_rows == expected["rows_distinct_lt2"]


@each_table
@pytest.mark.parametrize("missing", [0, 1, 9])
def test_disclosure_matches_brute_force(columns, missing):
    rows, people = rows_of(columns), some_people(columns)
    values = np.maximum(seeded(21, rows, (6,))["c0"].astype(int) - missing, -1)
    classes = find_classes(columns.values(), rows)
    result = attribute_disclosure(classes.labels, values, np.zeros(len(classes.sizes)), people, c=1.5)
    in_company = right = 0
    for row, group in enumerate(matches(columns, columns, rows)):
        counts = sorted(Counter(value for value in values[group] if value >= 0).values(), reverse=True)
        shares = [count / sum(counts) for count in counts]
        holding = [l for l in range(1, len(counts) + 1) if l == 1 or counts[0] < 1.5 * sum(counts[l - 1 :])]
        assert result.distinct_l.by_row[row] == len(counts)
        assert result.recursive_l.by_row[row] == max(holding, default=0)
        assert result.entropy_l.by_row[row] == approx(exp(-sum(p * log(p) for p in shares)) if counts else 0)
        assert result.homogeneity.by_row[row] == approx(max(shares, default=0))
        in_company += len(counts) == 1 and len(set(people[group])) > 1
        right += max(shares) if values[row] >= 0 else 0
    assert result.homogeneous_rows_in_company == in_company
    assert result.right_guesses * (values >= 0).sum() == approx(right)


@each_table
@pytest.mark.parametrize("by_person", [False, True])
def test_isolation_matches_brute_force(columns, by_person):
    rows, first = rows_of(columns), next(iter(columns))
    people = some_people(columns) if by_person else None
    numbers = np.append(np.nan, np.arange(columns[first].max()) ** 2.0)  # the first value is a word
    generator = np.random.default_rng(0)
    guesses = np.column_stack([generator.choice(codes, 30) for codes in columns.values()])

    def gap(name, one, other):
        if name != first or one == other or 0 in (one, other):
            return float(one != other)
        return abs(numbers[one] - numbers[other]) / np.nanmax(numbers)

    expected = []
    for guess in guesses:
        distances = np.array(
            [
                sum(gap(name, value, columns[name][row]) for name, value in zip(columns, guess, strict=True))
                for row in range(rows)
            ]
        )
        inside = np.flatnonzero(distances <= 1.5 * distances.min() + 1e-9)
        expected.append(len(inside if people is None else set(people[inside])) < 3)
    assert isolates(guesses, columns, {first: numbers}, 3, 1.5, people).tolist() == expected


def test_isolation_rates_have_intervals_that_hold_the_truth():
    # Any guess is some row's value, and the 300 rows that have a value to themselves are isolated.
    result = isolation({"town": np.append(np.zeros(700, int), np.arange(1, 301))}, {}, t=2)
    for each in (result.informed, result.uninformed):
        assert each.low < 0.3 < each.high
        assert each.high - each.low == approx(2 * 1.96 * (0.3 * 0.7 / result.guesses) ** 0.5, rel=0.05)


def test_knowing_most_of_a_row_isolates_more_often_than_knowing_none():
    result = isolation(seeded(0, 300, (9,) * 12), {}, t=2)
    assert result.informed.low > 0.95
    assert result.uninformed.high < 0.05
