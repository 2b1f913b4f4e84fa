"""Request bodies: reading them, and the memory that they may fill.

A body takes room only for the bytes that have arrived, so declaring a size claims nothing. When
room runs out, the uploads that have gone longest without headway are refused to free theirs. So a
stalled upload never keeps out a moving one, and of a crowd of moving ones, as many finish as fit.
"""

import asyncio
from dataclasses import dataclass, field

from aiohttp import web

from suffice._question import MAX_QUESTION_BYTES
from suffice.server.connections import PARSE_ERRORS
from suffice.server.errors import ApiError, malformed, queue_full

MOST_BODY_BYTES = MAX_QUESTION_BYTES
MOST_HELD_BYTES = 256_000_000
"""The bodies of all requests under way, whole or not."""
UPLOAD_SECONDS = 60
_HEADWAY_BYTES = 65_536
"""Less than this is a drip, which doesn't count as moving."""


@dataclass(eq=False)
class _Upload:
    deadline: asyncio.Timeout
    content: bytearray = field(default_factory=bytearray)
    displaced: bool = False


class Bodies:
    def __init__(self) -> None:
        self._uploads: dict[_Upload, None] = {}
        """Those that hold any bytes, starting with the longest without headway."""
        self._partial_bytes = self._whole_bytes = 0

    async def read(self, request: web.Request) -> bytes:
        """The whole body, which keeps its room until it is released."""
        self._check_fits(request.content_length or 0)
        upload = _Upload(asyncio.timeout(UPLOAD_SECONDS))
        try:
            async with upload.deadline:
                while (piece := await request.content.readany()) and not upload.displaced:
                    self._add(upload, piece)
            if upload.displaced:
                raise queue_full()
            self._whole_bytes += len(upload.content)
            return bytes(upload.content)
        except TimeoutError:
            if upload.displaced:
                raise queue_full() from None
            # aiohttp gives no notice of a bad chunk that comes after the headers. It only stops.
            message = "The body took too long to arrive, or one of its chunks was malformed."
            raise ApiError(408, "request_timeout", message) from None
        except PARSE_ERRORS:
            raise malformed() from None
        finally:
            self._drop(upload)

    def release(self, size: int) -> None:
        self._whole_bytes -= size

    def _check_fits(self, size: int) -> None:
        if size > MOST_BODY_BYTES:
            raise ApiError(413, "request_too_large", f"The body is over {MOST_BODY_BYTES:,} bytes.")
        if self._whole_bytes + size > MOST_HELD_BYTES:
            raise queue_full()

    def _add(self, upload: _Upload, piece: bytes) -> None:
        before, after = len(upload.content), len(upload.content) + len(piece)
        self._check_fits(after)
        if after // _HEADWAY_BYTES > before // _HEADWAY_BYTES:
            self._uploads.pop(upload, None)
        self._uploads[upload] = None
        upload.content += piece
        self._partial_bytes += len(piece)
        while self._whole_bytes + self._partial_bytes > MOST_HELD_BYTES:
            self._displace(next(iter(self._uploads)))

    def _displace(self, upload: _Upload) -> None:
        self._drop(upload)
        upload.displaced = True
        if not upload.deadline.expired():
            upload.deadline.reschedule(0)  # Wakes its reader.

    def _drop(self, upload: _Upload) -> None:
        self._uploads.pop(upload, None)
        self._partial_bytes -= len(upload.content)
        upload.content.clear()
