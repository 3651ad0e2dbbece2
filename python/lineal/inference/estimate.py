"""A least-squares solution, its covariance, and the coordinates in which it is orthonormal."""

import math
from collections.abc import Callable

import numpy as np

from lineal import _core
from lineal.common import Array, State, frozen, lazy
from lineal.design import Dependence, Design, LinearPredictor
from lineal.factors.labelled import factor_from_state, factor_state
from lineal.inference.aliasing import find_dependence, null_space
from lineal.inference.bread import Bread
from lineal.inference.covariance import Covariance
from lineal.threads import interruptibly

_MAX_BLIND_SHARE = 0.1  # of a variance. Any less leaves a standard error within about 5%
_ROUNDING = 1e-14  # of the classical variance


def is_unmeasured(variances: Array, classical: Array, blind: Array, whole: Array) -> Array:
    """Whether robust variances are only rounding, or `blind` is too large a part of the `whole`."""
    return (variances < _ROUNDING * classical) | (blind > _MAX_BLIND_SHARE * whole)


class Estimate:
    """Immutable. With no `covariance`, it has the classical one.

    `num_absorbed` is the rank of any absorbed effects. The solution's factor counts that many
    observations fewer, since they are spent.
    """

    def __init__(
        self,
        design: Design,
        solution: _core.Solution,
        covariance: Covariance | None = None,
        num_absorbed: int = 0,
    ) -> None:
        self.design, self.solution, self.covariance = design, solution, covariance
        self.num_absorbed = num_absorbed
        self.coefficients = solution.coefficients()  # NaN where aliased

    def with_covariance(self, covariance: Covariance) -> "Estimate":
        """The same solution under another covariance. With no degrees of freedom, none is known."""
        if self.df_resid <= 0:
            covariance = covariance._replace(meat=covariance.meat * math.nan)
        elif covariance.num_ways > 1:
            covariance = self._without_negative_variances(covariance)
        return self._under(covariance)

    def _under(self, covariance: Covariance) -> "Estimate":
        return Estimate(self.design, self.solution, covariance, self.num_absorbed)

    def _without_negative_variances(self, covariance: Covariance) -> Covariance:
        """As Cameron, Gelbach and Miller advise, negative eigenvalues of `cov` become zero."""
        spectrum = interruptibly(np.linalg.eigvalsh, covariance.meat)
        if spectrum.min(initial=0) >= -1e-12 * spectrum.max(initial=0):
            return covariance
        loadings = self._free_loadings()
        values, vectors = interruptibly(np.linalg.eigh, loadings @ covariance.meat @ loadings.T)
        count = np.count_nonzero(spectrum < 0)
        lacking = np.linalg.solve(
            loadings, vectors[:, :count] * np.sqrt(np.maximum(-values[:count], 0))
        )
        label = f"{covariance.label}, with negative eigenvalues set to zero"
        return covariance._replace(label=label, meat=covariance.meat + lacking @ lacking.T)

    def _free_loadings(self) -> Array:
        """The rows of `unwhitener` that make a square matrix."""
        return self.unwhitener[~np.isnan(self.coefficients)]

    @property
    def intercept(self) -> bool:
        """Whether the model has one."""
        return self.design.formula.intercept

    @lazy
    def factor(self) -> _core.Factor:
        """Of the design columns and the response."""
        return self.solution.factor()

    @property
    def observations(self) -> float:
        """The rows with their repeats, or under a half-life their effective number."""
        return self.factor.observations + self.num_absorbed

    @lazy
    def df_resid(self) -> float:
        """A whole number, unless there is a half-life."""
        df = self.solution.df_residual()
        return int(df) if df.is_integer() else df

    @property
    def df(self) -> float:
        """The degrees of freedom of tests and intervals."""
        return self.df_resid if self.covariance is None else self.covariance.df

    @lazy
    def unit_errors(self) -> Array:
        """Their classical errors, for a sigma of 1."""
        return self.solution.unit_errors()

    @lazy
    def classical_errors(self) -> Array:
        """The same for the fit's sigma."""
        return self.solution.errors()

    @property
    def kept_columns(self) -> list[int]:
        """Those that are not aliased."""
        return self.solution.kept()

    def free_part(self, multiples: Array) -> Array:
        """Some combinations' multiples of the coefficients that the data determined."""
        return multiples[:, ~np.isnan(self.coefficients)]

    def with_fixed(self, multiples: Array, errors: Array) -> Array:
        """Some combinations' errors, allowing for those that restrictions have fixed."""
        return errors

    @lazy
    def slopes(self) -> Array:
        """Zero where aliased."""
        slopes = self.coefficients[self.intercept :]
        return np.where(np.isnan(slopes), 0, slopes) if self.solution.num_aliased() else slopes

    @lazy
    def predictor(self) -> LinearPredictor:
        """The fitted plane."""
        return LinearPredictor.through_means(self.factor, self.slopes, self.intercept)

    @lazy
    def dependence(self) -> Dependence | None:
        """What the aliased columns, if there are any, leave undetermined."""
        return find_dependence(self.design, self.solution)

    @lazy
    def is_weighted(self) -> bool:
        """Whether some row had a precision weight other than 1."""
        factor, count = self.factor, self.observations
        return bool(max(abs(factor.weights[0] - count), abs(factor.log_weights)) > 1e-9 * count)

    def least_norm_predictor(self) -> LinearPredictor:
        """The same fitted values, with the slopes shared among dependent columns."""
        basis = np.linalg.qr(null_space(self.solution, self.intercept)).Q
        slopes = self.slopes - basis @ (self.slopes @ basis)
        return LinearPredictor.through_means(self.factor, slopes, self.intercept)

    @lazy
    def bread(self) -> Bread:
        """What makes the fitted rows orthonormal under their weights."""
        return Bread.of(self.solution, self.factor, self.intercept)

    @lazy
    def unwhitener(self) -> Array:
        """Takes whitened coordinates to the coefficients. An aliased one has a row of zeros."""
        matrix = self.bread.whitener[:-1].copy()
        matrix[0] -= np.einsum("j,jk", self.predictor.centre[:-1], matrix[1:])
        return matrix[int(not self.intercept) :]

    @lazy
    def slope_whitener(self) -> Array:
        """Takes the coefficients to the whitened coordinates of the slopes."""
        kept, first = self.solution.kept(), int(self.intercept)
        matrix = np.zeros((len(kept), first + self.design.width))
        matrix[:, first + np.array(kept, int)] = self.solution.triangle()
        return matrix

    @property
    def whitened_coefficients(self) -> Array:
        """The solution in those coordinates."""
        constant = self.factor.means_high[0, -1] * math.sqrt(self.factor.weights[0])
        return np.append([constant] * self.intercept, self.solution.effects())

    def covariance_of(self, loadings: Array) -> Array:
        """Of some combinations of the whitened coordinates, one in each row."""
        if self.covariance is None:
            scaled = loadings * self.solution.sigma()
            return scaled @ scaled.T
        return loadings @ self.covariance.meat @ loadings.T

    @lazy
    def has_blind_spots(self) -> bool:
        """Whether the covariance may miss the error of some combination."""
        if self.covariance is None:
            return False
        least = self._meat_spectrum[0].min(initial=np.inf)
        return bool(len(self.covariance.blind) or least < _ROUNDING * self.solution.sigma() ** 2)

    def is_unmeasured(self, variances: Array, lengths: Array, blind_lengths: Array) -> Array:
        """Whether the sandwich's variances miss the errors that matter.

        The lengths are the combinations' in whitened coordinates: in all, and where it is blind.
        """
        classical = (self.solution.sigma() * lengths) ** 2
        return is_unmeasured(variances, classical, blind_lengths**2, lengths**2)

    @lazy
    def errors(self) -> Array:
        """Of the coefficients. NaN where one is aliased, or its error cannot be measured."""
        if self.covariance is None:
            return self.classical_errors
        loadings, lengths = self.unwhitener, self.unit_errors
        variances = np.einsum("jk,jk->j", loadings @ self.covariance.meat, loadings)
        blind_lengths = np.linalg.norm(loadings @ self.covariance.blind.T, axis=1)
        is_unknown = np.isnan(lengths) | self.is_unmeasured(variances, lengths, blind_lengths)
        return frozen(np.where(is_unknown, np.nan, np.sqrt(np.maximum(variances, 0))))

    @lazy
    def _meat_spectrum(self) -> tuple[Array, Array]:
        assert self.covariance is not None
        return interruptibly(np.linalg.eigh, np.nan_to_num(self.covariance.meat))

    @lazy
    def error_root(self) -> tuple[Array, float]:
        """M and c such that |(1, row - centre) M| * c is the standard error of a prediction."""
        whitener = self.bread.whitener[:-1]
        if self.covariance is None:
            return whitener, self.solution.sigma()
        values, vectors = self._meat_spectrum
        root = whitener @ (vectors * np.sqrt(np.maximum(values, 0)))
        return root, math.nan if np.isnan(self.covariance.meat).any() else 1

    def state(self) -> State:
        """What is saved, beside the design."""
        solution, covariance = self.solution, self.covariance
        return {
            "factor": factor_state(self.factor),
            "coef": self.solution.coefficients(),
            "norms": [solution.residual_norm, solution.total_norm],
            "covariance": covariance and covariance._asdict(),
            "is_weighted": self.is_weighted,
            "num_absorbed": self.num_absorbed,
        }

    @classmethod
    def from_state(cls, state: State, design: Design) -> "Estimate":
        """The reverse of `state`."""
        factor, covariance = factor_from_state(state["factor"]), state["covariance"]
        if factor.width != design.width + 1:
            raise ValueError("the factor does not match the formula")
        norms = state.get("norms") or [
            state["totals"][own] for own in ("residual_norm", "total_norm")
        ]
        solution = _core.Solution.restore(factor, design.formula.intercept, state["coef"], *norms)
        df = cls(design, solution).df_resid
        covariance = covariance and Covariance.from_state(covariance, df)
        self = cls(design, solution, covariance, int(state.get("num_absorbed", 0)))
        if "is_weighted" in state:
            self.is_weighted = bool(state["is_weighted"])
        elif state["totals"]["n_dropped"] and not factor.observations.is_integer():
            # Under a half-life, release 0.1.0 left the dropped rows' share in the factor's weight.
            self.is_weighted = state["options"]["weights"] is not None
        return self

    def __reduce__(self) -> tuple[Callable[[State, Design], "Estimate"], tuple[State, Design]]:
        return self.from_state, (self.state(), self.design)  # for Dask's workers
