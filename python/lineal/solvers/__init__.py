"""A problem goes in. Coefficients come out, with a summary of how they were reached."""

from lineal.solvers.penalized import Constraints, PenalizedSolver, Penalty
from lineal.solvers.problems import PenalizedProblem
from lineal.solvers.scaling import Scaling
from lineal.solvers.summary import SolverSummary
