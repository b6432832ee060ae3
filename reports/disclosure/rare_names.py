"""The names of treatments and categories that so few patients have that a name points to them."""

from dataclasses import dataclass

import pandas as pd

from practica.features.store import FeatureStore
from practica.models.data.conditions import Condition, Names


@dataclass(frozen=True)
class RareNames:
    treatments: frozenset[str] = frozenset()
    terms: frozenset[str] = frozenset()
    """How a model names such a category, or the feature that counts such a treatment."""

    @classmethod
    def of(cls, store: FeatureStore, names: Names, least: int) -> RareNames:
        def rare(labels: pd.Series) -> list[str]:
            sizes = pd.Series(store.patient).groupby(labels).nunique()
            return list(sizes.index[sizes < least])

        treatments = rare(store.decisions["action"])
        terms = {
            Condition(feature, category, 0.5, above).text(names)
            for feature, labels in store.history.select_dtypes(exclude="number").items()
            for category in rare(labels)
            for above in (True, False)
        }
        counted = (f"given__{treatment}" for treatment in treatments)
        terms |= {names[feature][0] for feature in counted if feature in names}
        return cls(frozenset(treatments), frozenset(terms))

    def left_out(self, table: pd.DataFrame) -> pd.DataFrame:
        """A model's explanation, without what is about one of them."""
        starts = tuple(f"{term} " for term in self.terms)
        for column in ("term", "reading"):
            if column in table:
                table = table[~(table[column].fillna("") + " ").str.startswith(starts)]
        if "shares" in table:
            kept = [
                {a: p for a, p in own.items() if a not in self.treatments}
                for own in table["shares"]
            ]
            table = table.assign(shares=kept)
        return table[~table["action"].isin(self.treatments)] if "action" in table else table
