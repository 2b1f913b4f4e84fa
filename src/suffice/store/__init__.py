"""A SQLite record of every call, from which a batch resumes."""

from suffice.store.archive import Store
from suffice.store.export import export_recording

__all__ = ["Store", "export_recording"]
