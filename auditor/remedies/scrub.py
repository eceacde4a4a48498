"""A scrub from start to end: copy the source, rebuild it, check the result, and give it its name."""

import shutil
import tempfile
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.scratch import scratch_folder
from afterdelete.auditor.remedies import destination, sqlite_copy
from afterdelete.auditor.remedies.outcome import DISK_FULL, ScrubError, counted
from afterdelete.auditor.remedies.source_store import SourceStore
from afterdelete.auditor.remedies.step_process import explained, isolated

_STAGING = ".afterdelete-scrub-"
_CHANGED = "The source changed meanwhile. Stop everything that has it open, and scrub again."
_NEARLY_NOTHING = 1 << 16


def scrub(source: str | PathLike[str], dest: str | PathLike[str]) -> list[str]:
    """Copy a store without its remnants, as `afterdelete scrub` does, and return the lines that it prints."""
    return write_scrubbed(Path(source), Path(dest))


def write_scrubbed(source_path: Path, dest: Path) -> list[str]:
    source = SourceStore.at(source_path)
    try:
        dest = destination.vacant(dest, source)
        if destination.lies_in(Path(tempfile.gettempdir()), source):
            raise InputError("The temporary folder lies inside SOURCE. Set TMPDIR to another.")
        if source.is_chroma and not find_spec("chromadb_rust_bindings"):
            raise InputError("Scrubbing Chroma needs chromadb 1.5: pip install 'afterdelete[chroma]'")
        # Deleted data goes to `scratch` only. `staging` is on DEST's file system, so that a rename is atomic.
        with scratch_folder() as scratch, scratch_folder(dest.parent, _STAGING) as staging:
            copy = staging / "copy"
            lines = _checked_copy(source, copy, scratch)
            destination.publish(copy, dest)
    except OSError as error:
        raise ScrubError(explained(error)) from None
    return lines


def _checked_copy(source: SourceStore, copy: Path, scratch: Path) -> list[str]:
    private = scratch / "source"
    try:
        digests = source.copy_to(private)
    except FileNotFoundError:
        raise ScrubError(_CHANGED) from None
    try:
        lines = (_chroma if source.is_chroma else _sqlite)(private, copy, scratch)
    except ScrubError:
        # Either would pass for damage: Chroma ignores failed writes to its index, and a busy store tears.
        if min(shutil.disk_usage(folder).free for folder in (scratch, copy.parent)) < _NEARLY_NOTHING:
            raise ScrubError(DISK_FULL) from None
        if source.still_equals(private, digests):
            raise
        raise ScrubError(_CHANGED) from None
    if strays := source.count_strays():
        lines.append(
            f"Not copied: {counted(strays, 'stray item')} in the folder, not Chroma's. "
            "Move over any file that you need."
        )
    lines += destination.settle(copy, source)
    if not source.still_equals(private, digests):
        raise ScrubError(_CHANGED)
    return lines


def _sqlite(private: Path, copy: Path, scratch: Path) -> list[str]:
    notes = isolated(sqlite_copy.rebuild, private, copy, scratch=scratch, doing="writing the copy")
    return isolated(sqlite_copy.check, private, copy, scratch=scratch, doing="checking the copy") + notes


def _chroma(private: Path, copy: Path, scratch: Path) -> list[str]:
    from afterdelete.auditor.remedies import chroma_copy, chroma_export

    export, trial = scratch / "export", scratch / "trial"
    notes = isolated(chroma_export.export_live, private, export, scratch=scratch, doing="reading the source")
    shutil.rmtree(private)
    isolated(chroma_copy.build, export, copy, scratch=scratch, doing="writing the copy")
    shutil.copytree(copy, trial)  # Chroma writes to what it opens, and the copy must stay as it is checked.
    return isolated(chroma_export.check, export, trial, scratch=scratch, doing="checking the copy") + notes
