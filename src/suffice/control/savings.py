"""What routing has achieved: how often answers differed from the home arm's, and what it saved."""

from math import sqrt
from typing import NamedTuple

_Z = 1.96


class Savings(NamedTuple):
    """What a Solver with several arms has achieved since it was made, with all learning paid for.

    Costs are in dollars, or in tokens if a price is unknown. `str()` gives a summary.

    Attributes:
        questions: How many it has answered, not counting those that a store had finished.
        checked: Those that went to the first arm and the cheaper ones alike, to learn from.
        stood_in: Those that cheaper arms answered, with no vote from the first.
        disagreement: The estimated share of answers that differ from the first arm's, beyond that
            arm's own variation.
        interval: A 95% interval for that share.
        spent: What all the questions cost.
        one_call: What one sample of the first arm for each would have cost, estimated.
        alone: What a vote of the first arm alone would have cost, estimated.
        unit: "usd" or "tokens".
    """

    questions: int
    checked: int
    stood_in: int
    disagreement: float
    interval: tuple[float, float]
    spent: float
    one_call: float
    alone: float
    unit: str

    @property
    def saved(self) -> float:
        """Against the first arm alone. It is below zero until learning has paid for itself."""
        return self.alone - self.spent

    def __str__(self) -> str:
        def amount(cost: float) -> str:
            return f"${cost:,.4f}" if self.unit == "usd" else f"{cost:,.0f} tokens"

        low, high = self.interval
        return (
            f"Cheaper arms answered {self.stood_in:,} of {self.questions:,} questions. About "
            f"{self.disagreement:.1%} of answers ({low:.1%} to {high:.1%}) differ from the first "
            f"arm's. They cost {amount(self.spent)}, against about {amount(self.alone)} for the "
            f"first arm alone and {amount(self.one_call)} for one call of it each."
        )


class SavingsTotals:
    """Running totals for `Savings`.

    A checked question gets the home arm's answer, but shows what the plan that it was drawn from
    would have answered. It stands for the unchecked questions that had the same chance of a check.
    """

    def __init__(self) -> None:
        self._questions = self._checked = self._stood_in = self._may_differ = 0
        self._spent = self._weight = self._squares = self._differences = 0.0
        self._home_questions = 0
        self._calls_cost = 0.0
        self._votes_cost = self._voted_calls_cost = 0.0
        """Where the home arm voted: what the votes cost, and what one call each would have."""

    def add(self, cost: float, *, checked: bool, stood_in: bool, may_differ: bool) -> None:
        """`may_differ` says that the answer came from something less than the home arm's vote."""
        self._questions += 1
        self._spent += cost
        self._checked += checked
        self._stood_in += stood_in
        self._may_differ += may_differ

    def add_home(self, one_call: float, paid: float, *, voted: bool) -> None:
        """The home arm's costs, on a question that went to it whatever other arms said."""
        self._home_questions += 1
        self._calls_cost += one_call
        if voted:
            self._votes_cost += paid
            self._voted_calls_cost += one_call

    def add_check(self, difference: float, chance: float) -> None:
        weight = (1 - chance) / chance
        self._weight += weight
        self._squares += weight * weight
        self._differences += weight * difference

    def read(self, unit: str, usual_call: float, usual_vote: float) -> Savings:
        """The home arm's usual cost for a sample, and size of vote, serve until it is seen here."""
        may_differ = self._may_differ / max(self._questions, 1)
        rate, low, high = 0.0, 0.0, 1.0
        if self._weight:
            # Wilson's interval, for as many equal checks as would be this precise.
            rate, z2 = self._differences / self._weight, _Z**2 * self._squares / self._weight**2
            reach = sqrt(z2 * max(rate * (1 - rate), 0) + z2 * z2 / 4)
            low, high = ((rate + z2 / 2 + side * reach) / (1 + z2) for side in (-1, 1))
        call = self._calls_cost / self._home_questions if self._home_questions else usual_call
        vote = self._votes_cost / self._voted_calls_cost if self._voted_calls_cost else usual_vote
        return Savings(
            self._questions,
            self._checked,
            self._stood_in,
            may_differ * rate,
            (may_differ * min(max(low, 0), rate), may_differ * min(high, 1)),
            self._spent,
            self._questions * call,
            self._questions * call * vote,
            unit,
        )
