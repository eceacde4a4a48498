"""The functions of the extension."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

from numpy.typing import NDArray

_Array = NDArray[Any]
#: Letters, marks, whether a run needs two marks, and the shortest run with and without them.
RunRule = tuple[bytes, bytes, bool, int, int]
#: By code point: its state, and the width and the bytes of what it folds to.
_Folds = tuple[_Array, _Array, _Array]
#: A table of bits, the members in order, and the shift from a hash to its bit.
_Sieve = tuple[_Array, _Array, int]


class Kernels(Hashable, Protocol):
    """Sets of bytes come from `byte_set`. Numbers go in and come back as 64-bit integers, row by row."""

    def use_vectors(self, is_portable: bool, /) -> str:
        """Chooses the processor's best instructions, or plain C, and names the choice."""

    def count(self, data: bytes | _Array, members: bytes, /) -> int: ...
    def distinct(self, data: bytes, /) -> bytes: ...
    def offsets(self, data: bytes, members: bytes, /) -> bytes: ...
    def cells(self, data: bytes, controls: bytes, wanted: _Array, long_size: int, /) -> tuple[int, bytes]: ...
    def ranked(self, data: bytes, members: bytes, ranks: _Array, /) -> bytes:
        """The offsets of the members with these ascending ranks."""

    def lowered_members(self, data: bytes, members: bytes, /) -> bytes: ...
    def with_pairs(self, data: bytes, members: bytes, pair: bytes, /) -> bytes:
        """The data with these two bytes in place of each member."""

    def words(self, data: bytes, /) -> bytes: ...
    def entities(self, data: bytes, read_entity: Callable[[bytes], bytes], /) -> bytes:
        """This and the next seven give the records that `Edits.of_records` reads."""

    def percents(self, data: bytes, /) -> bytes: ...
    def quoted_printable(self, data: bytes, /) -> bytes: ...
    def folded_lines(self, data: bytes, /) -> bytes: ...
    def colours(self, data: bytes, /) -> bytes: ...
    def markup(self, data: bytes, /) -> tuple[bytes, bytes]:
        """Also where Office's runs end. If any does, the records are not whole."""

    def backslashes(self, data: bytes, with_doubtful: bool, /) -> tuple[bytes, bool]:
        """Also whether the data has a doubtful one."""

    def folds(self, data: bytes, tables: _Folds, /) -> tuple[bytes, bytes]:
        """Also the code points that the tables do not know yet."""

    def edited(
        self, data: bytes, starts: _Array, lengths: _Array, widths: _Array, outputs: _Array, /
    ) -> bytes: ...
    def literal_table(self, text: bytes, starts: _Array, anchor_lengths: bytes, /) -> object: ...
    def literals(self, table: object, data: bytes, /) -> bytes:
        """Rows of a start, an end and a literal's number, in order."""

    def runs(self, data: bytes, rule: RunRule, /) -> bytes:
        """Rows of a start, an end and whether the run is marked."""

    def series(
        self, data: bytes, last: bytes, enders: bytes, widest: int, fewest: int, skips_keys: bool, gap: int, /
    ) -> bytes:
        """Rows of a token's start, its end and whether it is the first of its series."""

    def decoded(self, data: bytes, spans: _Array, is_hex: bool, /) -> bytes: ...
    def texts(self, data: bytes, wordy: bytes, controls: bytes, /) -> tuple[bytes, bytes]:
        """Rows of a start and an end, and those stretches joined."""

    def heads(self, data: bytes, breaks: bytes, sieve: _Sieve, /) -> bytes: ...
    def automaton(self, patterns: list[tuple[bytes, int]], /) -> object:
        """Of patterns with the numbers of their groups. It serves one thread."""

    def endings(self, automaton: object, data: bytes, listed: int, /) -> tuple[int, bytes]:
        """Groups are bits. All that occur, and in order, rows of an offset and those that end there.

        A group that is not listed is in one row.
        """

    def first_pass(
        self,
        data: bytes,
        signs: object,
        literal_tables: tuple[object, ...],
        digests: tuple[_Sieve, _Sieve],
        runs: tuple[RunRule, RunRule],
        byte_sets: tuple[bytes, bytes, bytes],
        first_bytes: _Array,
        folds: _Folds,
        learn: Callable[[bytes], None],
        read_entity: Callable[[bytes], bytes],
        /,
    ) -> tuple[bytes, bytes, bytes, bool]:
        """The arguments are first_pass.h's `Sought`, and the result is its `Sifted`."""

    def copied_rows(self, get: int, free: int, connection: int, enough: int, /) -> tuple[bytes, int]:
        """Takes libpq's two functions and its connection by address. Also returns what `get` last did."""

    def bson_columns(self, data: bytes, /) -> list[tuple[bytes, bytes]] | None:
        """Each field's name and cells, which all end in a zero. None for documents with anything unusual."""
