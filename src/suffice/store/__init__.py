"""A SQLite record of every call, from which a batch resumes."""

from suffice.store.archive import Store
from suffice.store.export import export_recording
from suffice.store.notebook import StoredNotebook

__all__ = ["Store", "StoredNotebook", "export_recording"]
