"""The grower's inner loop emits LLVM through numba's low-level interface.

That interface may change in any release. When raising the bounds on numba or llvmlite, these
tests show whether the loop still adds up.
"""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from practica.models.learners.trees.histogram import ROW_BLOCK, count_histogram, padded


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 8, 9, 12, 26])
def test_the_vector_additions_equal_numpys(width):
    rng = np.random.default_rng(width)
    bins, statistics = rng.integers(8, size=(5, 60), dtype=np.uint8), rng.normal(size=(60, width))
    rows, (found, expected) = np.arange(0, 60, 2), np.zeros((2, 5, 8, width))
    count_histogram(found, bins, statistics, rows, np.arange(5))
    for j in range(5):
        np.add.at(expected[j], bins[j, rows], statistics[rows])
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("outputs", [1, 2, 4, 7, 8, 10, 16, 25])
def test_the_weight_comes_last_over_several_blocks_of_rows(outputs):
    rng, n = np.random.default_rng(outputs), 3 * ROW_BLOCK
    bins, sums = rng.integers(8, size=(9, n), dtype=np.uint8), rng.normal(size=(n, outputs))
    rows, weight = np.flatnonzero(rng.random(n) < 0.8).astype(np.uint32), rng.random(n)
    features, expected = np.uint32([8, 0, 3, 4, 6]), np.zeros((5, 8, padded(outputs + 1)))
    found = np.full_like(expected, np.nan)
    count_histogram(found, bins, sums, rows, features, weight)
    for own, j in zip(expected, features, strict=True):
        np.add.at(own[:, :outputs], bins[j, rows], sums[rows])
        np.add.at(own[:, -1], bins[j, rows], weight[rows])
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("library", ["numba", "llvmlite"])
def test_the_libraries_behind_them_have_an_upper_bound(library):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (requirement,) = (line for line in project["dependencies"] if line.startswith(library))
    assert "<" in requirement
