import pytest

from practica.models.learners.parallel import each
from practica.models.learners.progress import between, listening


def test_nested_stretches_and_pieces_rise_to_one():
    heard = []
    with listening(heard.append):
        with between(0, 0.5), between(0.2, 1):
            assert each(lambda n: sum(each(abs, [n, -n])), [1, 2]) == [2, 4]
        with between(0.5, 1):
            pass
    assert heard == pytest.approx([0.3, 0.5, 0.5, 0.5, 1])
