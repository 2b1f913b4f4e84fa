"""Recordings: many answers to each question, for replay, calibration and benchmarks."""

from suffice.recording.format import RecordedArm, RecordedQuestion, read_recording, write_recording

__all__ = ["RecordedArm", "RecordedQuestion", "read_recording", "write_recording"]
