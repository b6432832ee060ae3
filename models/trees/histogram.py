"""The grower's inner loop: summing rows' statistics by feature and bin."""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from practica.models.arrays import Floats, Ints

TOGETHER = 4  # Features per pass over the rows; their histograms fit in a core's fastest cache.


@intrinsic
def _add_pair(_: Any, totals: Any, cell: Any, values: Any, row: Any) -> Any:
    """`totals[cell] += values[row]` on arrays two wide, as one vector operation."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.VectorType(ir.DoubleType(), 2)

        def address(k: int) -> Any:
            data = context.make_array(signature.args[k])(context, builder, arguments[k]).data
            return builder.gep(builder.bitcast(data, pair.as_pointer()), [arguments[k + 1]])

        total = builder.fadd(builder.load(address(0), align=8), builder.load(address(2), align=8))
        builder.store(total, address(0), align=8)

    return types.void(totals, types.uint64, values, types.uint64), emit


@njit(cache=True, nogil=True, fastmath=True)
def count_histogram(
    histogram: Floats, bins: Ints, statistics: Floats, rows: Ints, features: Ints
) -> None:
    """Fill `histogram` (features x bins x statistics) from the rows. Arrays are contiguous."""
    histogram.fill(0.0)
    whole = len(features) // TOGETHER * TOGETHER if statistics.shape[1] == 2 else 0
    for j in range(0, whole, TOGETHER):
        h0, h1, h2, h3 = histogram[j], histogram[j + 1], histogram[j + 2], histogram[j + 3]
        b0, b1 = bins[features[j]], bins[features[j + 1]]
        b2, b3 = bins[features[j + 2]], bins[features[j + 3]]
        for row in rows:
            _add_pair(h0, b0[row], statistics, row)
            _add_pair(h1, b1[row], statistics, row)
            _add_pair(h2, b2[row], statistics, row)
            _add_pair(h3, b3[row], statistics, row)
    for j in range(whole, len(features)):
        totals, column = histogram[j], bins[features[j]]
        if statistics.shape[1] == 2:
            for row in rows:
                _add_pair(totals, column[row], statistics, row)
        else:
            for row in rows:
                b = column[row]
                for k in range(statistics.shape[1]):
                    totals[b, k] += statistics[row, k]
