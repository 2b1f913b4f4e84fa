"""The last minute's calls and their tokens."""

from collections import deque

# A request reaches the server a little after it leaves, so it is remembered a little longer.
MINUTE = 60.5


class Window:
    """Calls are known by number. Plain numbers in deques give the garbage collector no work."""

    def __init__(self) -> None:
        self.tokens = 0
        self._times: deque[float] = deque()
        self._tokens: deque[int] = deque()
        self._expired = 0

    def __len__(self) -> int:
        return len(self._times)

    @property
    def next_expiry(self) -> float:
        return self._times[0] + MINUTE

    def expire(self, now: float) -> None:
        while self._times and self._times[0] + MINUTE <= now:
            self._times.popleft()
            self.tokens -= self._tokens.popleft()
            self._expired += 1

    def add(self, now: float, tokens: int) -> int:
        self._times.append(now)
        self._tokens.append(tokens)
        self.tokens += tokens
        return self._expired + len(self._times) - 1

    def settle(self, number: int, tokens: int) -> None:
        if (place := number - self._expired) >= 0:
            self.tokens += tokens - self._tokens[place]
            self._tokens[place] = tokens

    def postpone(self, number: int, now: float, tokens: int) -> int:
        """Start a call's minute again. Its number changes if it had already expired."""
        if number < self._expired:
            return self.add(now, tokens)
        self._times[number - self._expired] = now
        return number
