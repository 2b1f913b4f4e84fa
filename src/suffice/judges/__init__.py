"""Models and functions that judge replies: which say the same, and how good each is."""

from suffice.judges.meaning import Meaning
from suffice.judges.scorers import Judge, RewardModel, Score

__all__ = ["Judge", "Meaning", "RewardModel", "Score"]
