"""The rules' tests, as the searches run them."""

from incog.arrays import Ints
from incog.compiled import helper, kernel, sort_front
from incog.guarantees.rules import DISTINCT, EQUAL_DISTANCE, Rules, Tally

PASSES = -1.0
_ROUNDING = 1e-12  # tighter than the verifier's allowance, so what passes here passes there


@kernel
def judge_class(rules: Rules, rows: Ints, weights: Ints, tally: Tally) -> float:
    """PASSES, or a share of these rows that is suppressed however they are divided into classes.

    The number of rows is the caller's to test.
    """
    for rule in range(len(rules.tests)):
        test, bound = rules.tests[rule], rules.bounds[rule]
        seen, total = 0, 0.0
        for position in range(len(rows)):
            value = rules.values[rule, rows[position]]
            if value < 0:
                continue
            if tally.weights[value] == 0:
                tally.seen[seen] = value
                seen += 1
                if test == DISTINCT and seen >= bound:
                    break
            tally.weights[value] += weights[position]
            total += weights[position]
        if test == DISTINCT:
            verdict = PASSES if seen >= bound else 1.0
        elif test == EQUAL_DISTANCE:
            verdict = _judge_equal_distance(rules, rule, tally, seen, total)
        else:
            # Distance is convex, and the suppressed rows are at most 1 away.
            excess = _ordered_distance(rules, rule, tally, seen, total) - bound - _ROUNDING
            verdict = PASSES if excess <= 0 else excess / (1 - bound)
        for position in range(seen):
            tally.weights[tally.seen[position]] = 0
        if verdict != PASSES:
            return verdict
    return PASSES


@helper
def _judge_equal_distance(rules: Rules, rule: int, tally: Tally, seen: int, total: float) -> float:
    """The distance is 1 less the overlap of the two distributions, and dropping rows can only widen that so far.

    The overlap is concave in 1 / (rows kept), so Newton's steps never overstate how many must go.
    """
    kept = total
    for step in range(4):
        overlap = slope = 0.0
        for position in range(seen):
            value = tally.seen[position]
            overlap += min(tally.weights[value] / kept, rules.shares[rule, value])
            slope += tally.weights[value] * (tally.weights[value] / kept < rules.shares[rule, value])
        shortfall = 1 - rules.bounds[rule] - _ROUNDING - overlap
        if shortfall <= 0:
            return PASSES if step == 0 else 1 - kept / total
        if shortfall > _ROUNDING and slope == 0:
            return 1.0
        kept = 1 / (1 / kept + shortfall / max(slope, 1.0))
    return max(0.0, 1 - kept / total)


@helper
def _ordered_distance(rules: Rules, rule: int, tally: Tally, seen: int, total: float) -> float:
    """The class's cumulative share is flat between its values, so each stretch is summed in one step."""
    sort_front(tally.seen, seen)
    sums, distinct = rules.share_sums[rule], rules.distinct[rule]
    distance, weight, start = 0.0, 0.0, distinct - distinct
    for position in range(seen + 1):
        end = tally.seen[position] if position < seen else distinct
        share = weight / total
        crossing, high = start, end
        while crossing < high:
            middle = (crossing + high) >> 1
            if rules.shares[rule, middle] < share:
                crossing = middle + 1
            else:
                high = middle
        distance += share * (2 * crossing - start - end) + sums[start] + sums[end] - 2 * sums[crossing]
        weight += tally.weights[end]
        start = end
    return float(distance / max(1, distinct - 1))
