"""Which columns a regression keeps where there are far more of them than rows."""

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.columns import Columns

# Time grows as the cube of the columns, and so few rows can say next to nothing about more.
ALWAYS_KEPT, COLUMNS_PER_ROW = 400, 4


def screened(design: Columns, targets: Floats) -> Ints:
    """The first column, and those that are most related to any of the `targets`, in their order."""
    count = max(ALWAYS_KEPT, COLUMNS_PER_ROW * len(design))
    if design.shape[1] <= count:
        return np.arange(design.shape[1])
    centred = (targets - targets.mean(axis=0)).astype(np.float32)
    bearing = np.hstack([np.abs(centred.T @ strip).max(axis=0) for strip in design.strips()])
    bearing[0] = np.inf
    return np.sort(np.argsort(-bearing, kind="stable")[:count])
