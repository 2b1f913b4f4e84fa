"""Writing files so that a failure neither tears one nor loses the one that was there."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, which takes the file's place if the block ends without an error."""
    path = Path(path)
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must stay what it is.
        yield path
        return
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".suffice-") as folder:
        draft = Path(folder, path.name)
        yield draft
        move_over(draft, path)


def move_over(draft: Path, path: Path) -> None:
    """Put `draft` in the place of the file that `path` leads to, with that file's permissions."""
    with draft.open("ab") as file:
        os.fsync(file.fileno())  # Or a power cut could leave neither file.
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path.resolve())


def new_file_beside(path: Path, label: str, suffix: str | None = None) -> Path:
    """Create an empty NAME.LABEL.csv for NAME.csv, or NAME.LABEL-2.csv if that is taken."""
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
    for number in count(1):
        tag = label if number == 1 else f"{label}-{number}"
        new = path.resolve().with_name(f"{path.stem}.{tag}{suffix or path.suffix}")
        with suppress(FileExistsError):
            new.touch(mode, exist_ok=False)
            break
    return new
