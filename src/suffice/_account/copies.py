"""Noticing, from all of a model's traffic, that its replies are copies and not fresh samples.

A response cache, or a server that always picks the likeliest word, fakes agreement. One long reply
that comes twice shows it at once. Short replies repeat by chance, so they need a pattern. Take the
questions whose first, simultaneous replies differed. Fresh samples would go on to repeat the first
of those as often as the last, but a cache always gives back the one that it kept.

The first suspicion only makes later requests vary, which gets round most caches and greedy
defaults. Short replies count as copies only if the pattern survives that.
"""

from typing import Literal

Repeated = Literal["first", "last", "neither"]

_SUSPICIOUS_RUN, _CERTAIN_RUN = 8, 16
_UNIFORM_QUESTIONS = 64
"""A model whose replies to this many questions never differed may be greedy by default."""
_QUESTIONS_REMEMBERED = 1000


class CopyStats:
    def __init__(self) -> None:
        self._is_suspect = self.refuses_variation = self._has_differed = False
        self._run: tuple[Repeated, int] = "neither", 0
        self._questions = self._caches_until = self._greedy_until = 0

    @property
    def varies_requests(self) -> bool:
        return self._is_suspect and not self.refuses_variation

    def copies(self, *, later: bool) -> bool:
        """Whether to expect a copy, of a request sent `later` than the first reply or with it."""
        return self._questions < max(self._greedy_until, self._caches_until if later else 0)

    def saw_copy(self, *, later: bool, varied: bool) -> None:
        self._is_suspect = True
        if varied or self.refuses_variation:
            self._caches_until = self._questions + _QUESTIONS_REMEMBERED
            if not later:
                self._greedy_until = self._caches_until

    def saw_fresh_reply(self) -> None:
        """A request sent after the first reply got a reply unlike any before."""
        self._caches_until = self._greedy_until = 0

    def saw_variation_refused(self) -> None:
        self.refuses_variation = True

    def saw_question(self, *, differed: bool, repeated: Repeated | None) -> None:
        """`repeated` says which of the first replies all the later ones were, if those differed."""
        self._questions += 1
        self._has_differed |= differed
        if self._questions >= _UNIFORM_QUESTIONS and not self._has_differed:
            self._is_suspect = True
        if repeated:
            same = repeated == self._run[0] != "neither"
            self._run = repeated, (run := self._run[1] + 1 if same else 1)
            if run >= _SUSPICIOUS_RUN:
                self.saw_copy(later=True, varied=run >= _CERTAIN_RUN)
