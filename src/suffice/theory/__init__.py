"""How a majority vote's accuracy grows with its size, after arXiv 2505.10981."""

from suffice.theory.curves import Point, best_strategy
from suffice.theory.laws import (
    accuracy_limit,
    difficulty,
    overtakes,
    vote_accuracy,
    wrong_answer_kl,
)
from suffice.theory.predictor import Prediction, predict_accuracy
from suffice.theory.votes import Votes

__all__ = [
    "Point",
    "Prediction",
    "Votes",
    "accuracy_limit",
    "best_strategy",
    "difficulty",
    "overtakes",
    "predict_accuracy",
    "vote_accuracy",
    "wrong_answer_kl",
]
