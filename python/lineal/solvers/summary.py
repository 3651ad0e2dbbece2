"""What a solver reports about its own work. Every iterative fit must be given one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lineal.errors import ConvergenceWarning, Hint, Message, option, warn
from lineal.text import plural


class SolverSummary(NamedTuple):
    """Only what was measured."""

    method: str
    converged: bool | None  # None where nothing was measured
    iterations: int
    gap: float  # what is compared with the tolerance

    @staticmethod
    def worst(summaries: Sequence["SolverSummary"]) -> "SolverSummary":
        """Of several solves, such as those of folds: converged only if all did."""
        worst = max(summaries, key=lambda summary: (not summary.converged, summary.gap))
        return worst._replace(iterations=max(summary.iterations for summary in summaries))

    def __str__(self) -> str:
        if not self.iterations and self.converged:
            return f"Solver: {self.method}"
        verdict = {True: "converged", False: "NOT converged", None: "convergence not measured"}
        steps = plural(self.iterations, "iteration")
        gap = "" if math.isnan(self.gap) else f", gap {self.gap:.1e}"
        return f"Solver: {self.method}, {verdict[self.converged]} after {steps}{gap}"

    def warn_if_short(self, tol: float, limit: str = "max_iter", *advice: str | Hint) -> None:
        """Warn unless it converged. `limit` is the keyword that bounds the iterations."""
        if self.converged is False:
            state = f"{self.method} stopped after {plural(self.iterations, 'iteration')} at a gap "
            state += f"of {self.gap:.1e}, above "
            remedy = ". Raise ", option(limit), " or ", option("tol"), *advice
            warn(Message(state, option("tol", f"{tol:g}"), *remedy), ConvergenceWarning)
