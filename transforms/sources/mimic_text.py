"""MIMIC's CSV files as a stream of text columns, without parsing the rows of unwanted items."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from isal import igzip
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

BLOCK = 2**22
COMMA, QUOTE, NEWLINE, ZERO = b',"\n0'
WIDTH = 64  # Bytes that are looked at in one step, with a bit for each.
ITEM_IDS = 1_000_000
Bytes = NDArray[np.uint8]


def header_of(file: Path) -> list[str]:
    with _open(file) as stream:
        line = stream.readline(BLOCK).decode("utf-8-sig")
    return [name.lower() for name in next(csv.reader([line]), [])]


def text_batches(file: Path, columns: list[str], items: list[int]) -> Iterator[pa.RecordBatch]:
    """Every row of `items`, and perhaps a few others. Empty cells are null."""
    header = header_of(file)
    with _open(file) as stream:
        stream.readline()
        if not stream.peek(1):
            return
        yield from arrow_csv.open_csv(
            _Thinned(stream, header, items) if "itemid" in columns else stream,
            arrow_csv.ReadOptions(column_names=header, block_size=BLOCK),
            arrow_csv.ParseOptions(newlines_in_values=True),
            arrow_csv.ConvertOptions(
                include_columns=columns,
                column_types=dict.fromkeys(columns, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )


def _open(file: Path) -> Any:
    return igzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb")


class _Thinned(io.RawIOBase):
    def __init__(self, stream: IO[bytes], header: list[str], items: list[int]) -> None:
        self.stream, self.shape = stream, (header.index("itemid"), len(header))
        self.wanted = np.isin(np.arange(ITEM_IDS), items)
        self.quoted = False

    def readable(self) -> bool:
        return True

    def read(self, size: int = BLOCK) -> Any:
        kept, length = np.empty(size, np.uint8), 0
        while length <= size // 2 and (text := self.stream.read(min(size - length, 2**19))):
            added, self.quoted = _thin(
                np.frombuffer(text, np.uint8), self.quoted, kept[length:], *self.shape, self.wanted
            )
            length += added
        return kept[:length].data


@intrinsic(prefer_literal=True)
def _places(_: Any, text: Any, start: Any, byte: Any) -> Any:
    """A bit for each of `WIDTH` bytes from `start`, set where it is `byte`, by SIMD."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.IntType(8), WIDTH)
        place = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        sought = ir.Constant(vector, [byte.literal_value] * WIDTH)
        alike = builder.icmp_unsigned("==", builder.load(place, align=1), sought)
        return builder.bitcast(alike, ir.IntType(WIDTH))

    return types.uint64(text, start, byte), generate


@intrinsic
def _count(_: Any, bits: Any) -> Any:
    return types.uint64(bits), lambda context, builder, signature, given: builder.ctpop(*given)


@njit(cache=True, nogil=True)
def _thin(
    text: Bytes, quoted: bool, kept: Bytes, column: int, width: int, wanted: Any
) -> tuple[int, bool]:
    """Copy `text` but for lines that are surely whole rows of other items.

    Anything odd is kept for the parser to judge, as are the pieces of lines at both ends. Returns
    the length copied, and whether `text` ends inside quotes.
    """
    # Unsigned positions spare numba its checks. The text from `pending` on is not copied yet.
    length = pending = line = first = last = none = np.uint64(0)
    size, one, commas, whole = np.uint64(len(text)), np.uint64(1), 0, False
    steps = len(text) // WIDTH
    for step in range(steps):
        start = np.uint64(step * WIDTH)
        inside = _places(text, start, QUOTE)
        for shift in (1, 2, 4, 8, 16, 32):  # Each bit comes to say if an odd number came up to it.
            inside ^= inside << np.uint64(shift)
        outside = inside if quoted else ~inside
        quoted = outside >> np.uint64(WIDTH - 1) == none
        marks, ends = _places(text, start, COMMA) & outside, _places(text, start, NEWLINE) & outside
        while True:
            before_end = ~ends & (ends - one)
            own, marks = marks & before_end, marks & ~before_end
            while own and commas <= column:
                first, last = last + one, start + _count(~own & (own - one))
                first = first if commas else line
                own, commas = own & (own - one), commas + 1
            commas += int(_count(own))
            if not ends:
                break
            item = 0 if whole and column < commas == width - 1 else len(wanted)
            for i in range(first, last):
                digit = text[i] - ZERO
                item = min(10 * item + digit, len(wanted)) if 0 <= digit <= 9 else len(wanted)
            following = start + _count(before_end) + one
            if item < len(wanted) and not wanted[item]:
                for i in range(pending, line):
                    kept[length + i - pending] = text[i]
                length, pending = length + line - pending, following
            line, commas, whole, ends = following, 0, True, ends & (ends - one)
    for byte in text[steps * WIDTH :]:
        quoted ^= byte == QUOTE
    kept[length : length + size - pending] = text[pending:]
    return int(length + size - pending), quoted
