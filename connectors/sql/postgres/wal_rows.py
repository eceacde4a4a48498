"""Rebuilds the heap tuples that the log's records carry."""

import struct
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

from afterdelete.connectors.sql.postgres.pages import items_of
from afterdelete.connectors.sql.postgres.tuples import HEADER
from afterdelete.connectors.sql.postgres.wal_records import WalBlock, WalRecord, page_of

_HEAP2, _HEAP = 9, 10
_INSERT, _DELETE, _UPDATE, _HOT_UPDATE, _MULTI_INSERT = 0x00, 0x10, 0x20, 0x40, 0x50
_OPERATION, _STARTS_PAGE = 0x70, 0x80
_SHARES_START, _SHARES_END = 0x20, 0x40
_DELETE_SIZE, _UPDATE_SIZE = 8, 14
#: The log leaves out the transaction ids and the position with which a tuple starts.
_LEFT_OUT = bytes(18)
_REMEMBERED_PAGES = 2000


class LoggedBytes(NamedTuple):
    file: int
    data: bytes
    #: Otherwise it is raw bytes.
    is_row: bool


class LoggedRows:
    """An update logs only what differs from the old version, so the latest pages' tuples are kept."""

    def __init__(self, page_size: int, version: int) -> None:
        self._page_size, self._version = page_size, version
        self._pages: OrderedDict[tuple[int, int], dict[int, bytes]] = OrderedDict()

    def forget(self) -> None:
        self._pages.clear()

    def of(self, record: WalRecord) -> Iterator[LoggedBytes]:
        first = record.blocks[0]
        if record.manager in (_HEAP, _HEAP2):
            try:
                yield from self._changed(record, first)
            except (struct.error, IndexError):
                yield LoggedBytes(first.file, first.data + record.data, False)
        elif record.manager:
            for data in (*(block.data for block in record.blocks), record.data):
                if len(data) > 8:
                    yield LoggedBytes(first.file, data, False)
        for block in record.blocks:
            if block.image and not block.fork:
                yield from self._imaged(block)

    def _imaged(self, block: WalBlock) -> Iterator[LoggedBytes]:
        page = page_of(block, self._page_size, self._version)
        rows, known = items_of(page), self._page(block)
        if rows is None:
            known.clear()
            yield LoggedBytes(block.file, page, False)
            return
        for number, row in rows.items():
            if known.get(number, b"")[HEADER:] != row[HEADER:]:
                yield LoggedBytes(block.file, row, True)
        known.clear()
        known.update(rows)
        lower, upper = struct.unpack_from("<HH", page, 12)
        if page.count(0, lower, upper) < upper - lower:
            yield LoggedBytes(block.file, page[lower & ~7 : upper], False)

    def _page(self, block: WalBlock) -> dict[int, bytes]:
        key = block.file, block.number
        if key in self._pages:
            self._pages.move_to_end(key)
        elif len(self._pages) >= _REMEMBERED_PAGES:
            self._pages.popitem(last=False)
        return self._pages.setdefault(key, {})

    def _kept(self, block: WalBlock, number: int, logged: bytes) -> LoggedBytes:
        row = self._page(block)[number] = _LEFT_OUT + logged
        return LoggedBytes(block.file, row, True)

    def _changed(self, record: WalRecord, block: WalBlock) -> Iterator[LoggedBytes]:
        operation, main = record.info & _OPERATION, record.data
        if record.manager == _HEAP2:
            if operation == _MULTI_INSERT and block.data:
                yield from self._inserted(record, block)
        elif operation == _INSERT and block.data:
            yield self._kept(block, struct.unpack_from("<H", main)[0], block.data)
        elif operation in (_DELETE, _UPDATE, _HOT_UPDATE):
            if operation != _DELETE and block.data:
                yield self._updated(block, main)
            # With wal_level = logical, the old row or its key follows.
            if old := main[_DELETE_SIZE if operation == _DELETE else _UPDATE_SIZE :]:
                yield LoggedBytes(block.file, _LEFT_OUT + old, True)

    def _inserted(self, record: WalRecord, block: WalBlock) -> Iterator[LoggedBytes]:
        (count,), at = struct.unpack_from("<H", record.data, 2), 0
        starts_page = record.info & _STARTS_PAGE
        for number in (
            range(1, count + 1) if starts_page else struct.unpack_from(f"<{count}H", record.data, 4)
        ):
            end = at + 7 + struct.unpack_from("<H", block.data, at)[0]
            yield self._kept(block, number, block.data[at + 2 : end])
            at = end + end % 2

    def _updated(self, block: WalBlock, main: bytes) -> LoggedBytes:
        old_number, flags, number = struct.unpack_from("<4xHxB4xH", main)
        data, shared = block.data, []
        for flag in (_SHARES_START, _SHARES_END):
            shared.append(struct.unpack_from("<H", data)[0] if flags & flag else 0)
            data = data[2:] if flags & flag else data
        if not any(shared):
            return self._kept(block, number, data)
        head, old = data[4] - len(_LEFT_OUT), self._page(block).get(old_number, b"")
        values = old[old[22] :] if len(old) > HEADER else b""
        if len(values) < max(shared):
            self._page(block).pop(number, None)
            return LoggedBytes(block.file, bytes(shared[0] % 4) + data[head:], False)
        whole = data[:head] + values[: shared[0]] + data[head:] + values[len(values) - shared[1] :]
        return self._kept(block, number, whole)
