"""Measures nodes on every core, and keeps what is learnt."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from incog.progress import announce
from incog.recode.grouping import Rows, Workspace, new_workspace
from incog.recode.lattice.evaluation import Evaluator, Node, Outcome
from incog.recode.lattice.knowledge import Knowledge
from incog.recode.lattice.snapshots import Snapshots
from incog.threads import WORKERS

_ROUNDING = 1e-12


class Survey:
    """Batches are fixed before they run and read in order, so the result does not depend on the threads."""

    def __init__(self, evaluator: Evaluator, time_limit: float, pool: ThreadPoolExecutor) -> None:
        self.evaluator, self.pool = evaluator, pool
        self.knowledge = Knowledge(evaluator.packed)
        self.snapshots = Snapshots(evaluator)
        self.spaces = [new_workspace(evaluator.problem.rows, evaluator.problem.rules) for _ in range(WORKERS)]
        self.outcomes: dict[Node, Outcome] = {}
        self.best: Node | None = None
        self.to_beat = 1 + _ROUNDING  # no loss is above 1
        self.started, self.time_limit = time.monotonic(), time_limit

    def start_from(self, node: Node) -> None:
        """Every kernel runs once before the clock starts, so compiling them does not use up the time."""
        self.knowledge.is_open(node, self.to_beat)
        self.measure([self.claim(node)])
        self.started = time.monotonic()

    def time_used(self) -> float:
        """As a share of the limit."""
        return (time.monotonic() - self.started) / self.time_limit

    def report(self) -> None:
        announce("Searching for the best levels", min(1.0, self.time_used()))

    def claim(self, node: Node) -> int:
        """Assume that a node will fail, so that the rest of its batch is chosen from elsewhere."""
        return self.knowledge.add(node, math.inf)

    def measure(self, entries: Sequence[int]) -> None:
        nodes = [self.knowledge.nodes[entry] for entry in entries]
        pending = [(node, self.snapshots.rows_for(node, self.spaces[0])) for node in nodes]
        outcomes: dict[Node, Outcome] = {}
        helpers = self.spaces[1 : len(nodes)]
        futures = [self.pool.submit(copy_context().run, self._work, pending, outcomes, space) for space in helpers]
        self._work(pending, outcomes, self.spaces[0])
        for future in futures:
            future.result()
        for entry, node in zip(entries, nodes, strict=True):
            outcome = self.outcomes[node] = outcomes[node]
            self.knowledge.revise(entry, outcome.penalty)
            if outcome.loss < self.to_beat:
                self.best, self.to_beat = node, outcome.loss - _ROUNDING

    def _work(self, pending: list[tuple[Node, Rows]], outcomes: dict[Node, Outcome], space: Workspace) -> None:
        while True:
            try:
                node, rows = pending.pop()
            except IndexError:
                return
            outcomes[node] = self.evaluator.evaluate(node, rows, self.to_beat, space)
