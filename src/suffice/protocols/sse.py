"""Server-sent events: from a stream's bytes to each event's data, within a size limit."""

from suffice.protocols.base import Collector, TooLarge

_OVERHEAD = 32
"""How many times larger a stream may be on the wire, where each token has its own envelope."""


class EventReader:
    def __init__(self, collector: Collector, limit: int) -> None:
        self._collector, self._limit = collector, limit
        self._received = 0
        self._unended = bytearray()
        self._data = bytearray()
        self._more = True

    def feed(self, data: bytes) -> bool:
        """Take more bytes, and say whether more are due."""
        self._received += len(data)
        ended, newline, rest = data.rpartition(b"\n")
        if newline:
            lines = (bytes(self._unended) + ended + newline).splitlines()
            self._unended.clear()
            for line in lines:
                if self._more:
                    self._read_line(line)
        self._unended += rest
        held = max(self._collector.size, len(self._unended) + len(self._data))
        if held > self._limit or self._received > self._limit * _OVERHEAD:
            raise TooLarge
        return self._more

    def end(self) -> object:
        self.feed(b"\n\n")
        return self._collector.document()

    def _read_line(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            self._data += line[5:]
        elif line.startswith(b"error:"):  # Older llama.cpp.
            self._data += b'{"error":%s}' % line[6:]
        elif not line and (data := bytes(self._data).strip()):
            self._data.clear()
            self._more = self._collector.add(data)
