"""The grower's inner loop: summing rows' statistics by feature and bin."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from practica.models.data.arrays import Floats, Ints

TOGETHER = 4  # Features per pass over the rows; their histograms fit in a core's fastest cache.
ROW_BLOCK = 4096  # So many rows' statistics stay in cache from one feature to the next.
LINE = 8  # Numbers in a line of the cache. Wider statistics are counted a line at a time.


def _adder(width: int) -> Any:
    """`total.flat[cell:][:width] += values.flat[start:][:width]`, as one vector operation, for
    each total and cell of two tuples.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), width).as_pointer()

        def address(kind: Any, array: Any, offset: Any) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            return builder.bitcast(builder.gep(data, [offset]), vector)

        added = builder.load(address(signature.args[2], *arguments[2:]), align=8)
        for k, kind in enumerate(signature.args[0]):
            total = address(kind, *(builder.extract_value(each, k) for each in arguments[:2]))
            builder.store(builder.fadd(builder.load(total, align=8), added), total, align=8)

    def add(_: Any, totals: Any, cells: Any, values: Any, start: Any) -> Any:
        return types.void(
            totals, types.UniTuple(types.int64, len(cells)), values, types.int64
        ), emit

    return intrinsic(add)


def _counter(width: int) -> Any:
    """Adds a `block` of rows' statistics to each feature's `cells`. Both have this `width`."""
    add = _adder(width)

    def count(cells: Floats, bins: Ints, block: Floats, rows: Ints, features: Ints) -> None:
        whole = len(features) // TOGETHER * TOGETHER
        for j in range(0, whole, TOGETHER):
            four = cells[j], cells[j + 1], cells[j + 2], cells[j + 3]
            a, b = bins[features[j]], bins[features[j + 1]]
            c, d = bins[features[j + 2]], bins[features[j + 3]]
            for i in range(len(rows)):
                row = rows[i]
                found = a[row] * width, b[row] * width, c[row] * width, d[row] * width
                add(four, found, block, i * width)
        for j in range(whole, len(features)):
            one, column = (cells[j],), bins[features[j]]
            for i in range(len(rows)):
                row = rows[i]
                add(one, (column[row] * width,), block, i * width)

    return njit(nogil=True)(count)


_count_2, _count_4, _count_8 = map(_counter, (2, 4, LINE))


@njit(cache=True, nogil=True)
def padded(width: int) -> int:
    """The width, raised to that of a vector addition if one can hold it."""
    return 2 if width <= 2 else 4 if width <= 4 else max(width, LINE)


@njit(cache=True, nogil=True)
def _aligned_zeros(size: int) -> Floats:
    """They begin with a line of the cache, so that no addition lies across two."""
    zeros = np.zeros(size + LINE)
    first = -np.int64(zeros.ctypes.data) // zeros.itemsize % LINE
    return zeros[first : first + size]


@njit(cache=True, nogil=True, fastmath=True)
def count_classes(
    histogram: Floats, bins: Ints, label: Ints, rows: Ints, features: Ints, weight: Floats
) -> None:
    """As `count_histogram`, for rows whose whole weight lies in the one class `label`."""
    histogram.fill(0.0)
    last, own_label, own_weight = np.uint64(histogram.shape[2] - 1), label[rows], weight[rows]
    for j in range(len(features)):
        totals, column = histogram[j], bins[features[j]]
        for i in range(len(rows)):
            totals[column[rows[i]], own_label[i]] += own_weight[i]
            totals[column[rows[i]], last] += own_weight[i]


@njit(cache=True, nogil=True, fastmath=True)
def count_histogram(
    histogram: Floats,
    bins: Ints,
    statistics: Floats,
    rows: Ints,
    features: Ints,
    weight: Floats | None = None,
) -> None:
    """Fill `histogram` (features x bins x statistics) from the rows. Arrays are contiguous.

    If a `weight` is given it is the last statistic, and the histogram's width is `padded`.
    """
    n_features, n_bins, width = histogram.shape
    starts, block = range(0, width, LINE), _aligned_zeros(min(ROW_BLOCK, len(rows)) * LINE)
    direct = width == padded(width) <= LINE
    if direct:
        histogram.fill(0.0)
        parts = histogram.reshape(1, n_features, n_bins * width)
    else:
        zeros = _aligned_zeros(len(starts) * n_features * n_bins * LINE)
        parts = zeros.reshape(len(starts), n_features, n_bins * LINE)
    for first in range(0, len(rows), ROW_BLOCK):
        own = rows[first : first + ROW_BLOCK]
        for part, start in enumerate(starts):
            used = min(width - start, LINE)
            size = padded(used)
            table = block[: len(own) * size].reshape(len(own), size)
            if statistics.shape[1] - start >= LINE:
                for i, row in enumerate(own):
                    for k in range(LINE):
                        table[i, k] = statistics[row, np.uint64(start + k)]
            else:
                for k in range(statistics.shape[1] - start):
                    column = statistics[:, start + k]
                    for i, row in enumerate(own):
                        table[i, k] = column[row]
            if weight is not None and start + used == width:
                for i, row in enumerate(own):
                    table[i, used - 1] = weight[row]
            if size == 2:
                _count_2(parts[part], bins, block, own, features)
            elif size == 4:
                _count_4(parts[part], bins, block, own, features)
            else:
                _count_8(parts[part], bins, block, own, features)
    for part, start in enumerate(starts if not direct else range(0)):
        used = min(width - start, LINE)
        size = padded(used)
        for j in range(n_features):
            for b in range(n_bins):
                for k in range(used):
                    histogram[j, b, start + k] = parts[part, j, b * size + k]
