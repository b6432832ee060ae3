"""The groups that never get a treatment: found in a sample of patients, and confirmed in all."""

from dataclasses import replace

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import learning_rows
from practica.models.data.columns import Columns
from practica.models.data.encoding import Encoder
from practica.models.evaluation.empty_regions import cleared, rounded, within
from practica.models.evaluation.untreated import Group
from practica.models.evaluation.untreated_search import UntreatedSearch
from practica.models.learners.parallel import each_here
from practica.models.learners.smooth.candidates import joined_axes
from practica.models.learners.smooth.search import Found


def untreated_groups(
    matrix: Columns,
    shown: Bools,
    terms: Columns,
    found: Found,
    encoder: Encoder,
    action: Ints,
    n_actions: int,
    patient: Ints,
    wanted: Floats,
) -> tuple[list[Group], Ints]:
    """Among the `shown` columns. Also rows x actions: the first group that a row is in, or -1."""
    recorded, rows = action >= 0, learning_rows(patient, action >= 0, wanted)
    pairs = sorted({p for term in found.terms for p in term.pairs if shown[list(p)].all()})
    joined = [a for pair in pairs for a in joined_axes(matrix, list(pair)) if a.join != "*"]
    everyone = Columns.beside(matrix, *(axis.values(matrix) for axis in joined))
    sample = everyone[rows]
    sample[:, np.flatnonzero(~shown)] *= 0
    search = UntreatedSearch(
        sample, found.terms, terms.of_rows(rows), joined, encoder, action[rows], patient[rows]
    )
    barred = np.full((len(action), n_actions), -1, np.int16)

    def groups_of(a: int) -> list[Group]:
        groups: list[Group] = []
        for region, size in search.regions(a):
            if (confirmed := cleared(region, everyone, action == a)) != region:
                confirmed = rounded(confirmed, everyone)
            inside = within(confirmed, everyone) & recorded
            # With as many untreated rows as the sample had there, it is as unlikely by chance.
            if confirmed and inside.sum() >= size:
                barred[inside & (barred[:, a] < 0), a] = len(groups)
                limits = (replace(search.limits[j], above=up, cut=cut) for j, up, cut in confirmed)
                groups.append(Group(a, tuple(limits)))
        return groups

    groups: list[Group] = []
    for a, own in enumerate(each_here(groups_of, range(n_actions))):
        barred[barred[:, a] >= 0, a] += len(groups)
        groups += own
    return groups, barred
