"""The weights by which patients who were seen stand in for those who were not."""

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.columns import Columns
from practica.models.endpoints.follow_up import CENSORED, FollowUp
from practica.models.evaluation.hazards import Histories, clock_censoring, window_censoring
from practica.models.evaluation.interim_visits import InterimVisits
from practica.models.evaluation.propensity import cross_fitted_probabilities
from practica.models.evaluation.transitions import Blanks


def fit_censoring(
    follow_up: FollowUp, histories: Histories
) -> tuple[Floats, Floats, Blanks | None]:
    """Per row, the weights of its outcome and of reaching the next decision.

    `Blanks` are needed where the chance of being seen depends on how the row ends.
    """
    stage, spans, visits = follow_up.layout.stage, follow_up.spans, InterimVisits.of(follow_up)
    every = np.arange(len(stage))

    def inverse_probability(
        gone: Bools, at_risk: Bools, *extra: Floats, of: Ints = every
    ) -> Floats:
        """For each occasion on which a patient might go; `of` gives their rows."""
        ratio = (~gone).astype(float)
        # Only stages at which somebody was censored are modelled; the others have ratio 1.
        at_risk = at_risk & np.isin(stage[of], stage[of[gone]])
        if at_risk.any():
            rows = of[at_risk]
            history = Columns.beside(
                histories.matrix.of_rows(rows), stage[rows], *(x[at_risk] for x in extra)
            )
            ratio[at_risk] /= cross_fitted_probabilities(
                history,
                (~gone[at_risk]).astype(int),
                2,
                histories.patient[rows],
                histories.fold[rows],
                at_risk[at_risk],
                histories.weight[rows],
                wanted=histories.wanted[rows],
            )[:, 1]
        return ratio

    followed = inverse_probability(follow_up.cut, np.ones(len(stage), bool))
    stay = inverse_probability(follow_up.lost, follow_up.continues, follow_up.reward)
    if spans is None:
        seen = followed * inverse_probability(follow_up.missing, follow_up.could_miss)
        plain = follow_up.could_miss.all() or not follow_up.missing.any()
        return seen, stay, None if plain else Blanks(seen, followed - seen)

    at_visit = visits.time, *visits.latest(visits.row, visits.time)
    stayed = inverse_probability(visits.left, visits.row >= 0, *at_visit, of=visits.row)
    handed_over = followed[visits.row] * visits.handed_over(stayed)
    np.multiply.at(followed, visits.row, stayed)

    between_visits = (spans.exit == CENSORED) & (followed > 0)
    on_clock, leads, carried = clock_censoring(spans, between_visits, histories, visits)
    handed_over += followed[visits.row] * carried
    followed, leads = followed * on_clock, followed[:, None] * leads

    last_known = visits.latest(every, np.nextafter(spans.reach, -np.inf))
    seen = followed * inverse_probability(follow_up.missing, follow_up.could_miss, *last_known)
    handed_over += visits.carried(every, spans.reach, followed - seen)
    in_window = window_censoring(follow_up, followed, histories, visits)
    if (follow_up.observed | follow_up.cut).all() and (in_window == 1).all():
        return seen, stay, None
    seen = seen * in_window
    return (
        seen,
        stay,
        Blanks(seen, followed - seen, leads, visits.swings(handed_over, histories.matrix)),
    )
