"""The statistics of a fit: covariances, tests, intervals and checks."""

from lineal.inference.combinations import linear_combination
from lineal.inference.distributions import TestResult, f_p, t_critical, t_p
from lineal.inference.estimate import Estimate
