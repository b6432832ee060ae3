"""Gradient-boosted trees, as a black-box reference."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from practica.models.behavior.calibration import calibrate, split_patients
from practica.models.behavior.model import BehaviorModel
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import blocks, by_blocks, learning_rows
from practica.models.data.encoding import Encoder, one_hot
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.boosting import BoostedTrees, CrossEntropy


class BoostedModel(BehaviorModel):
    """Trees are added while they lower the log loss on a fifth of the patients."""

    def _fit(self, states: pd.DataFrame, action: Ints, patient: Ints) -> None:
        self.encoder_ = Encoder.fit(states)
        counts, rows = one_hot(action, len(self.classes_)), learning_rows(patient)
        self.start_ = np.log(counts.mean(axis=0, dtype=float))
        matrix, counts = self.encoder_.reading(states).of_rows(rows), counts[rows]
        training, held_out = split_patients(patient[rows], self.random_state)
        loss = CrossEntropy(counts * training[:, None], counts * held_out[:, None])
        start = np.broadcast_to(self.start_, counts.shape)
        self.trees_ = BoostedTrees()
        scores = self.trees_.fit(BinnedFeatures(matrix), loss, start, self.random_state)
        self.power_, self.held_out_loss_ = calibrate(scores[held_out], counts[held_out])

    def _probabilities(self, states: pd.DataFrame) -> Floats:
        matrix = self.encoder_.reading(states)

        def shares(rows: slice) -> Floats:
            block = matrix[rows]
            scores = self.trees_.correct(block, np.tile(self.start_, (len(block), 1)))
            return np.asarray(softmax(self.power_ * scores, axis=1))

        return by_blocks(shares, len(states))

    def _relies(self, states: pd.DataFrame) -> Bools:
        matrix, relies = self.encoder_.reading(states), np.zeros(len(states), bool)
        for rows in blocks(len(states)):
            block = matrix[rows]
            for tree, _ in self.trees_.steps:
                relies[rows][tree.lacking(block)[0]] = True
        return relies
