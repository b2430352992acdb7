"""The optimal full-domain recoding or, if time runs out, the best one found with a lower bound."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from incog.recode.grouping import passing_rows
from incog.recode.lattice.descent import descend, wander
from incog.recode.lattice.evaluation import Evaluator
from incog.recode.lattice.proof import Prover
from incog.recode.lattice.survey import Survey
from incog.recode.packing import pack
from incog.recode.problem import NoSolution, Problem, Proof, Recoding
from incog.threads import WORKERS

_SMALL_LATTICE = 100_000  # the proof alone is quick
_PROVABLE_LATTICE = 50_000_000


def recode_globally(problem: Problem, time_limit: float | None) -> Recoding:
    packed = pack(problem)
    evaluator = Evaluator(problem, packed)
    nodes = math.prod(ladder.allowed for ladder in packed.ladders)
    bound = evaluator.floor((0,) * len(problem.quasi))
    with ThreadPoolExecutor(WORKERS) as pool:
        survey = Survey(evaluator, time_limit or _default_time_limit(nodes, problem.rows), pool)
        descend(survey)
        if nodes > _SMALL_LATTICE:
            wander(survey)
        prover = Prover(survey)
        # Proving weaker bounds first costs a little, and leaves something to say if time runs out.
        for share in (0.6, 1) if nodes <= _PROVABLE_LATTICE else (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1):
            cap = share * survey.to_beat
            if not prover.close_below(cap):
                break
            bound = max(bound, cap)
    optimal = bound >= survey.to_beat
    if survey.best is None:
        raise NoSolution(proven=optimal)
    kept = np.empty(problem.rows, bool)
    table = evaluator.table
    kept[table.origins] = passing_rows(table, packed.mask(survey.best), problem.rules, survey.spaces[0])
    levels = tuple(ladder.levels[rung] for ladder, rung in zip(packed.ladders, survey.best, strict=True))
    proof = Proof(levels, optimal, survey.outcomes[survey.best].loss if optimal else bound)
    return Recoding([np.broadcast_to(np.uint8(level), problem.rows) for level in levels], kept, proof)


def _default_time_limit(nodes: int, rows: int) -> float:
    """Where a proof is out of reach, waiting longer rarely finds a better node."""
    return 30 + 30 * rows / 1e6 if nodes <= _PROVABLE_LATTICE else 0.8 + 5 * rows / 1e6
