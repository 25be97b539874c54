"""Solver settings for the small logistic regressions of the metrics."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits


@contextmanager
def limit_solver_threads() -> Iterator[None]:
    """Limit each solver to one thread, and accept its last iteration if it does not converge.

    NumPy's and SciPy's thread pools would otherwise contend, which takes up to eight times as long, and
    rounding would depend on the core count.
    """
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
