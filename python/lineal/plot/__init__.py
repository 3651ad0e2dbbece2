"""Plots of fits and data. Each function returns a Matplotlib figure, and takes one or two passes
over the rows however many there are."""

import importlib.util

from lineal.errors import missing_extra

if importlib.util.find_spec("matplotlib") is None:
    raise missing_extra("lineal.plot", "plot")

from lineal.plot.curves import fit
from lineal.plot.estimates import coefficients, degrees, loss, path
from lineal.plot.exploration import explore
from lineal.plot.residuals import diagnostics, predicted

__all__ = ["coefficients", "degrees", "diagnostics", "explore", "fit", "loss", "path", "predicted"]
