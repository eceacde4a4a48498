"""Reads a pickle from its opcodes, which are only listed: nothing in it is run, imported or built."""

import io
import pickletools
import re
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from afterdelete.connectors.batches import CHUNK_BYTES
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.formats.values import ArrayMemory, Pairs
from afterdelete.connectors.patterns import regex

_MARK = object()
_NO_VALUE = regex("PROTO|FRAME|STOP")
_PLUMBING = regex("FRAME|MARK|MEMOIZE|.*PUT|.*GET")
_FLOATS = regex(rb"(?:G.{8})*+", re.DOTALL)
_LONGEST_REMEMBERED = 200
_MOST_REMEMBERED = 1_000_000
_TIME_BYTES = {"date": 4, "time": 6, "datetime": 10}


def values_in(source: Source) -> Iterator[Any]:
    """Those of the next pickle, as lists, `Pairs` and scalars. A large one comes in parts."""
    machine = _Machine()
    try:
        for opcode, argument, _ in pickletools.genops(cast(Any, _Whole(source))):
            yield from machine.step(opcode, argument)
    except Exception:
        yield from machine.drained()
        raise
    yield from machine.drained()


def exact_value(data: bytes) -> Any:
    """Of one small pickle, in one piece and with its numbers. Parts may be shared, or contain themselves."""
    machine, file, values = _ExactMachine(), io.BytesIO(data), list[Any]()
    for opcode, argument, _ in pickletools.genops(file):
        values += machine.step(opcode, argument)
        # A vector has thousands of these in a row.
        if opcode.name == "BINFLOAT" and (run := _FLOATS.match(data, file.tell())):
            machine.push(np.frombuffer(run[0], "u1,>f8")["f1"].tolist())
            file.seek(run.end())
    if len(values) != 1 or file.tell() != len(data):
        raise ValueError("The pickle does not hold exactly one value.")
    return values[0]


class _Machine:
    """It follows the stack. An object is the list of what it was made from."""

    def __init__(self) -> None:
        self._stack: list[Any] = []
        #: Only scalars, which names of fields are. A container that was written once is not written again.
        self._memo: dict[int, Any] = {}
        self._memoised = self._held = 0
        self._has_numpy = self._follows_flag = False

    def step(self, opcode: Any, argument: Any) -> Iterator[Any]:
        name, stack = opcode.name, self._stack
        as_bytes = ArrayMemory if self._is_an_array(name, argument) else bytes
        if name == "MEMOIZE" or name.endswith("PUT"):
            top, self._memoised = stack[-1] if stack else None, self._memoised + 1
            if (
                isinstance(top, str)
                and len(top) <= _LONGEST_REMEMBERED
                and len(self._memo) < _MOST_REMEMBERED
            ):
                self._memo[self._memoised - 1 if argument is None else argument] = top
        elif name.endswith("GET"):
            stack.append(self._memo.get(argument))
        elif name == "MARK":
            stack.append(_MARK)
        elif opcode.stack_before:
            yield from self._combine(name, self._taken(opcode))
        elif not _NO_VALUE.fullmatch(name):
            empty = Pairs(()) if name == "EMPTY_DICT" else []
            stack.append(empty if "EMPTY" in name else _scalar(name, argument, as_bytes))
        self._held += 8 + (len(argument) if isinstance(argument, str | bytes | bytearray) else 0)
        if (
            self._held > CHUNK_BYTES and name in ("APPENDS", "SETITEMS", "APPEND")
        ) or self._held > 16 * CHUNK_BYTES:
            yield from self.drained()

    def _is_an_array(self, name: str, argument: Any) -> bool:
        """NumPy writes its memory after the flag for Fortran's order, or in protocol 5 as a bytearray."""
        self._has_numpy |= isinstance(argument, str) and argument.startswith("numpy.")
        is_memory = self._has_numpy and (self._follows_flag or name == "BYTEARRAY8")
        if not (_PLUMBING.fullmatch(name) or argument == "_codecs encode"):
            self._follows_flag = name in ("NEWFALSE", "NEWTRUE") or isinstance(argument, bool)
        return is_memory

    def _taken(self, opcode: Any) -> list[Any]:
        stack, before = self._stack, opcode.stack_before
        if pickletools.markobject not in before:
            first = max(len(stack) - len(before), 0)
        else:
            mark = next((at for at in range(len(stack) - 1, -1, -1) if stack[at] is _MARK), 0)
            first = max(mark - before.index(pickletools.markobject), 0)
        taken, stack[first:] = [item for item in stack[first:] if item is not _MARK], []
        return taken

    def _combine(self, name: str, taken: list[Any]) -> Iterator[Any]:
        target, *added = taken or [None]
        if name in ("STOP", "POP", "POP_MARK"):
            yield from taken
        elif name == "DICT":
            self._stack.append(Pairs(zip(taken[::2], [*taken[1::2], None], strict=False)))
        elif name.startswith("SETITEM"):
            pairs = target if isinstance(target, Pairs) else Pairs([("", target)])
            pairs.items().extend(zip(added[::2], [*added[1::2], None], strict=False))
            self._stack.append(pairs)
        elif name.startswith(("APPEND", "ADDITEMS")) and isinstance(target, list):
            target += added
            self._stack.append(target)
        elif name == "BUILD" and added and isinstance(added[0], Pairs):
            self._stack.append(Pairs([("", target), *added[0].items()]))
        else:
            self._stack.append(self._called(taken) if name == "REDUCE" else taken)

    def _called(self, call: list[Any]) -> list[Any]:
        return _with_readable_time(call)

    def drained(self) -> Iterator[Any]:
        """All that is held. The stack keeps its shape, so that the pickle can go on."""
        for at, item in enumerate(self._stack):
            if item is not _MARK and item is not None:
                yield item
                is_a_name = isinstance(item, str) and len(item) <= _LONGEST_REMEMBERED and at < 100
                self._stack[at] = Pairs(()) if isinstance(item, Pairs) else item if is_a_name else []
        self._held = 0


class _ExactMachine(_Machine):
    """It forgets nothing that a search could do without."""

    def step(self, opcode: Any, argument: Any) -> Iterator[Any]:
        name, stack = opcode.name, self._stack
        if name == "MEMOIZE" or name.endswith("PUT"):
            self._memo[len(self._memo) if argument is None else argument] = stack[-1] if stack else None
        elif name in ("NEWTRUE", "NEWFALSE"):
            stack.append(name == "NEWTRUE")
        elif name.endswith(("FLOAT", "UNICODE")):
            stack.append(argument)
        else:
            yield from super().step(opcode, argument)

    def push(self, values: list[Any]) -> None:
        self._stack += values

    def _called(self, call: list[Any]) -> list[Any]:
        return call

    def drained(self) -> Iterator[Any]:
        return iter(())


def _with_readable_time(call: list[Any]) -> list[Any]:
    """Its packed form would make the record around it binary data, where look-alikes cannot be told."""
    match call:
        case [["datetime", str(kind)], [bytes(state), *rest]] if len(state) == _TIME_BYTES.get(kind):
            day = "" if kind == "time" else f"{int.from_bytes(state[:2])}-{state[2] % 128:02}-{state[3]:02}"
            clock = state[:3] if kind == "time" else state[4:7]
            return [call[0], [f"{day} {':'.join(f'{part % 128:02}' for part in clock)}".strip(), *rest]]
    return call


def _scalar(name: str, value: Any, as_bytes: type[bytes]) -> Any:
    if isinstance(value, bytes | bytearray):
        return as_bytes(value)
    if isinstance(value, str) and re.search("[\x80-\x9f\0]", value) and max(value) <= "\xff":
        return [value, as_bytes(value.encode("latin-1"))]  # Protocols up to 2 write bytes so.
    return None if "FLOAT" in name or name.startswith("EXT") else value


class _Whole:
    """Takes nothing from the source that is cut short, so that it is left to be searched as it is."""

    def __init__(self, source: Source) -> None:
        self._source, self.readline = source, source.readline

    def read(self, size: int) -> bytes:
        return self._source.read(size) if len(self._source.peek(size)) == size else b""
