import numpy as np
import pandas as pd
import pytest

from practica.models.data import columns, encoding
from practica.models.data.blocks import LEAST_PATIENTS, WHOLE_ROWS, learning_rows
from practica.models.data.columns import Columns
from practica.models.data.distinct import distinct_rows
from practica.models.data.encoding import Encoder, Standardiser
from practica.models.policies.shares import Shares

RNG = np.random.default_rng(3)


def test_joined_and_selected_columns_read_as_the_array_would(monkeypatch):
    monkeypatch.setattr(columns, "STRIP_CELLS", 700)
    wide, flag, count = RNG.normal(size=(400, 5)), RNG.random(300) < 0.5, np.arange(300)
    wide[::7, 2] = np.nan
    some, order, kept = RNG.permutation(400)[:300], [6, 2, 2, 5, 0], RNG.random(300) < 0.8
    lazy = Columns.beside(Columns.beside(wide).of_rows(some), flag, count)
    lazy = lazy.of_columns(order).of_rows(kept)
    plain = np.column_stack([wide[some], flag, count]).astype(np.float32)[:, order][kept]
    np.testing.assert_array_equal(lazy[:], plain)
    np.testing.assert_array_equal(lazy[10:200, 1], plain[10:200, 1])
    np.testing.assert_array_equal(lazy.read([5, 3], "C"), plain[[5, 3]])
    np.testing.assert_array_equal(np.hstack(list(lazy.strips())), plain)


def test_standardising_by_hand():
    matrix = np.array([[1, 0, 7], [np.nan, 1, 7], [4, 0, 7], [1, 0, 7]])
    # The first column is filled with 2 and has a spread of root 1.5. Flags are scaled by a half.
    spread = 1.5**0.5
    expected = [[-1 / spread, -0.5, 0, -0.5], [0, 1.5, 0, 1.5], [5, -0.5, 2, -0.5]]
    new = np.array([[1, 0, 7], [np.nan, 1, np.nan], [99, 0, 8]])
    np.testing.assert_allclose(Standardiser(matrix)(new), expected, rtol=1e-6)


def test_a_large_frame_is_read_in_place(monkeypatch):
    states = pd.DataFrame({"x": [0.1, None, 3], "drug": ["a", None, "b"], "n": [1, 2, 3]})
    encoder = Encoder.fit(states)
    monkeypatch.setattr(encoding, "PACKED_CELLS", 0)
    lazy = encoder.reading(states)
    np.testing.assert_array_equal(lazy[:], encoder.transform(states))
    assert np.shares_memory(lazy.parts[0].values, states["x"].to_numpy())


@pytest.mark.parametrize("width", [0, 1, 6])
def test_distinct_rows_are_those_of_a_dictionary(width):
    matrix = RNG.choice([0, 1, 0.5, np.nan], (3000, width)).astype(np.float32)
    seen = {}
    expected = [seen.setdefault(row.tobytes(), (len(seen), i))[0] for i, row in enumerate(matrix)]
    first, kind = distinct_rows(matrix)
    assert kind.tolist() == expected
    assert first.tolist() == [i for _, i in seen.values()]


def test_shares_behave_as_their_array():
    plain = RNG.dirichlet(np.ones(11), 4)[RNG.integers(4, size=200)] * (RNG.random((200, 1)) < 0.7)
    allowed, action = RNG.random(plain.shape) < 0.9, RNG.integers(11, size=200)
    shares = Shares.of(plain)
    assert len(shares.table) == 5
    np.testing.assert_array_equal((shares.within(allowed) * 0.5)[:], plain * allowed * 0.5)
    ratio = np.where(plain.any(axis=1), plain[np.arange(200), action] / 0.25, 1)
    np.testing.assert_allclose(shares.ratio(action, np.full(200, 0.25)), ratio)


def test_a_learning_sample_is_of_whole_patients_and_grows_as_a_root():
    assert len(learning_rows(np.arange(WHOLE_ROWS) // 5)) == WHOLE_ROWS
    patient = np.arange(16 * WHOLE_ROWS) // 10
    rows = learning_rows(patient)
    assert len(rows) == 4 * WHOLE_ROWS
    assert set(np.bincount(patient[rows])) == {0, 10}
    # Rare rows are all kept, and so are enough patients of a study with few.
    assert len(learning_rows(patient, np.arange(len(patient)) % 20 == 0)) == len(patient) // 20
    assert len(learning_rows(patient // 20)) == 200 * LEAST_PATIENTS
