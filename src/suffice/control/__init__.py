"""Controllers: pure rules that say which arm to sample next, and when to stop."""

from suffice.control.adaptive import Adaptive
from suffice.control.advised import JudgedDifficulty, ModelsChoice
from suffice.control.billing import Billing
from suffice.control.certified import Certified
from suffice.control.picking import BestOfN, FirstToPass
from suffice.control.profile import Profile
from suffice.control.rivals import ESC, AdaptiveConsistency, Fixed, LeadBy, ModelSwitch
from suffice.control.savings import Savings
from suffice.control.state import Controller, Decision, Tally, Verdict

__all__ = [
    "ESC",
    "Adaptive",
    "AdaptiveConsistency",
    "BestOfN",
    "Billing",
    "Certified",
    "Controller",
    "Decision",
    "FirstToPass",
    "Fixed",
    "JudgedDifficulty",
    "LeadBy",
    "ModelSwitch",
    "ModelsChoice",
    "Profile",
    "Savings",
    "Tally",
    "Verdict",
]
