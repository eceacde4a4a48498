"""The folder or S3 prefix under --state, which keeps the register, the history and the trend of checks."""

from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.state.folder import FolderState
from afterdelete.auditor.state.interface import State


def open_state(place: str) -> State:
    if place.startswith("s3://"):
        from afterdelete.auditor.state.s3 import S3State

        return S3State(place)
    if "://" in place or not place.strip():
        raise InputError("--state takes a folder, or s3://bucket/prefix.")
    return FolderState(Path(place))
