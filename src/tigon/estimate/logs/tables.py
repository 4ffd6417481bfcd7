"""Text with separators or fixed widths, as tables of strings and nulls. Misshapen rows are mended or counted."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from tigon.base.problems import BadInput

from . import columns
from .stream import LONGEST_LINE

MISSHAPEN = "wrong number of fields"

_SEPARATORS = "|\t;,"
_HEAD_LINES = 100
_DASHES = re.compile(r" *-{2,}( +-+)+ *")
_TIME = r"(?:\d+[./-]\d+[./-]\d+[T ][\d:.+Z APM-]+|\d{9,10}|Unknown|None|)"
_SHAPES = dict.fromkeys(("start", "end", "submit", "eligible"), _TIME) | {"jobid": r"(?:\d[\w.+\[\]%,-]*)"}
_SHAPES |= dict.fromkeys(("nnodes", "allocnodes", "ncpus", "alloccpus", "ntasks", "uid", "jobidraw"), r"[\w.+]*")
_SHAPES |= {"state": r"(?:[A-Z][\w +]*|)"}
_ASCII = bytes(range(128)) + b"?" * 128  # sacct pads by bytes


def read(
    chunks: Iterator[bytes], given: Sequence[str], wanted: Collection[str], skipped: Counter[str]
) -> Iterator[pl.DataFrame]:
    """`given` has the columns of a log with no header."""
    first = next(chunks, b"")
    lines = first.split(b"\n", _HEAD_LINES + 1)
    head = [line.decode(errors="replace") for line in lines[:_HEAD_LINES]]

    def after(number: int) -> Iterator[bytes]:
        return itertools.chain([b"\n".join(lines[number:])], chunks)

    for number, line in enumerate(head):
        if number and _DASHES.fullmatch(line) and columns.is_header(head[number - 1].split()):
            spans = [found.span() for found in re.finditer("-+", line)]
            header = [head[number - 1][start:end] for start, end in spans]
            return _fixed(after(number + 1), spans, columns.locate(header, wanted), skipped)
        for separator in _SEPARATORS:
            if columns.is_header(header := _cells(line, separator)):
                return _separated(after(number + 1), separator, header, '"' in line, wanted, skipped)
    if not first.strip():
        raise BadInput("it is empty.")
    if not given:
        raise BadInput(
            "it has no header row. Name its columns, as in --columns JobID,Start,End,NNodes, or export it again:\n"
            f"  {columns.EXPORT}"
        )
    where = columns.locate(given, wanted)
    for separator in _SEPARATORS:
        rows = [_cells(line, separator) for line in head if line.strip()]
        usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        # --parsable ends each row with a bar.
        if usual == len(given) or (usual == len(given) + 1 and sum(not row[-1] for row in rows) > len(rows) / 2):
            return _separated(after(0), separator, [*given, ""][:usual], False, wanted, skipped)
        if usual > 1 and separator == "|":
            raise BadInput(f"its rows have {usual} fields, and --columns names {len(given)}.")
    return _fixed(after(0), _spans(first, given), where, skipped)


def _cells(line: str, separator: str) -> list[str]:
    if separator == "|" and not line.startswith('"'):
        return line.split("|")
    return next(csv.reader([line[:100_000].replace("\0", "")], delimiter=separator), [])


def _spans(text: bytes, names: Sequence[str]) -> list[tuple[int, int]]:
    """Without its dashes, a column ends where every line has a blank. All but JobID are set to the right."""
    lines = [line.ljust(1024)[:1024] for line in text.split(b"\n")[:20_000]]
    used = (np.frombuffer(b"".join(lines), np.uint8).reshape(-1, 1024) != ord(" ")).any(axis=0)
    runs = [found.span() for found in re.finditer(b"\1+", used.tobytes())]
    if len(runs) != len(names):
        raise BadInput(f"--columns names {len(names)} columns, and its rows do not have as many.")
    ends = [
        min(max(end, start + 12), following - 1) if columns.plain(name).startswith("jobid") else end
        for name, (start, end), (following, _) in zip(names, runs, [*runs[1:], (1024, 0)], strict=True)
    ]
    return list(zip([0, *(end + 1 for end in ends)], ends, strict=False))


def _fixed(
    chunks: Iterable[bytes], spans: Sequence[tuple[int, int]], where: Mapping[str, int], skipped: Counter[str]
) -> Iterator[pl.DataFrame]:
    line = pl.col("line").str
    aligned = pl.all_horizontal(line.slice(end, 1).is_in([" ", ""]) for _, end in spans)
    fields = {name: line.slice(spans[at][0], spans[at][1] - spans[at][0]) for name, at in where.items()}
    for chunk in chunks:
        lines = pl.DataFrame({"line": chunk.translate(_ASCII).decode().split("\n")})
        lines = lines.filter(line.contains(r"[^\s-]"))
        kept = lines.filter(aligned)
        skipped["not in line with the columns"] += len(lines) - len(kept)
        yield _stripped(kept.select(**fields))


def counts(text: bytes, separator: str) -> tuple[np.ndarray, np.ndarray]:
    """Where each line ends, and its number of fields."""
    data = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    # One bit for each byte, so that separators are counted 64 bytes at a time.
    bits = np.packbits(data == ord(separator), bitorder="little")
    words = np.append(bits, np.zeros(8 - len(bits) % 8, np.uint8)).view("<u8")
    word, bit = np.divmod(ends, 64)
    before = np.cumsum(np.bitwise_count(words), dtype=np.int64)[word] - np.bitwise_count(
        words[word] >> bit.astype("u8")
    )
    return ends + 1, np.diff(before, prepend=0) + 1


def _padded(text: bytes, separator: str) -> bool:
    """Whether any field begins or ends with a blank."""
    data = np.frombuffer(text, np.uint8)
    blanks = np.flatnonzero(data == ord(" "))
    return bool(np.isin(data[np.append(blanks - 1, blanks + 1)], [ord(separator), ord("\n")]).any())


def _stripped(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.all().str.strip_chars().replace("", None))


def parse(text: bytes, separator: str, width: int, where: Mapping[str, int]) -> pl.DataFrame:
    """Every line must have `width` fields."""
    if not text:
        return pl.DataFrame(schema=dict.fromkeys(where, pl.String))
    table = pl.read_csv(
        text,
        separator=separator,
        has_header=False,
        quote_char=None,
        schema={f"column_{index + 1}": pl.String for index in range(width)},
        columns=sorted(set(where.values())),
        encoding="utf8" if text.isascii() else "utf8-lossy",
    )
    return table.select(**{name: f"column_{index + 1}" for name, index in where.items()})


def _separated(
    chunks: Iterable[bytes],
    separator: str,
    header: Sequence[str],
    quoted: bool,
    wanted: Collection[str],
    skipped: Counter[str],
) -> Iterator[pl.DataFrame]:
    return _Separated(separator, header, columns.locate(header, wanted), quoted, skipped).tables(chunks)


class _Separated:
    def __init__(
        self, separator: str, header: Sequence[str], where: Mapping[str, int], quoted: bool, skipped: Counter[str]
    ) -> None:
        self.separator, self.header, self.where, self.skipped = separator, header, where, skipped
        self.may_quote = quoted or separator != "|"  # sacct itself quotes nothing
        self.width = len(header)

    def tables(self, chunks: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        rest, opening = b"", re.compile(rb'(?:^|%b) ?"' % re.escape(self.separator.encode()), re.MULTILINE)
        for chunk in itertools.chain(chunks, [b""]):
            text, last = rest + chunk, not chunk or len(rest) > LONGEST_LINE
            if self.may_quote and b'"' in text and opening.search(text):
                table, rest = self._quoted(text, last)
            else:
                table, rest = self._bare(text, last)
            yield table

    def _quoted(self, text: bytes, last: bool) -> tuple[pl.DataFrame, bytes]:
        if not last and text.count(b'"') % 2:
            return self._table([]), text
        csv.field_size_limit(4 * LONGEST_LINE)
        lines = io.StringIO(text.decode(errors="replace").replace("\0", ""))
        rows = [row for row in csv.reader(lines, delimiter=self.separator, skipinitialspace=True) if any(row)]
        whole = [row for row in rows if len(row) >= self.width and not any(row[self.width :])]
        # An open quote swallows the lines after it.
        swallowed = sum("".join(row).count("\n") for row in rows if len(row) < self.width)
        self.skipped[MISSHAPEN] += len(rows) - len(whole) + swallowed
        return self._table(whole), b""

    def _table(self, rows: Sequence[Sequence[str]]) -> pl.DataFrame:
        values = {name: [row[index] for row in rows] for name, index in self.where.items()}
        return _stripped(pl.DataFrame(values, schema=dict.fromkeys(self.where, pl.String)))

    def _bare(self, text: bytes, last: bool) -> tuple[pl.DataFrame, bytes]:
        ends, fields = counts(text, self.separator)
        after_short = np.append(True, (fields[:-1] < self.width))[: len(fields)]
        odd = np.flatnonzero((fields != self.width) | after_short).tolist()
        starts, good, mended, piece, done = np.append(0, ends), [], [], b"", 0
        for number in odd:
            line = text[starts[number] : ends[number]]
            # A row that a line break has cut goes on in the next lines, unless one is a row of its own.
            if piece and fields[number] >= self.width and self._begins_row(line):
                mended.append(piece)
                piece = b""
            if not piece and fields[number] == self.width:
                continue
            good.append(text[done : starts[number]])
            done = ends[number]
            piece += line if piece or line.strip() else b""
            if piece.count(self.separator.encode()) >= self.width - 1:
                mended.append(piece)
                piece = b""
        good.append(text[done:])
        if last:
            mended, piece = mended + ([piece] if piece else []), b""
        table = parse(b"".join(good), self.separator, self.width, self.where)
        table = _stripped(table) if _padded(text, self.separator) else table
        return pl.concat([table, self._recover(mended)]) if mended else table, piece

    def _begins_row(self, line: bytes) -> bool:
        field, shape = ("id", "jobid") if "id" in self.where else ("start", "start")
        cell = line.decode(errors="replace").split(self.separator)[self.where[field]].strip()
        return bool(cell and re.fullmatch(_SHAPES[shape], cell))

    def _pattern(self, anything: str) -> str:
        names, bar = [columns.plain(name) for name in self.header], re.escape(self.separator).replace("\\\t", r"\t")
        free = columns.FREE_TEXT | (columns.LISTS if self.separator == "," else set())
        shapes = [anything if name in free else _SHAPES.get(name, f"[^{bar}\\n]*") for name in names]
        for field, index in self.where.items():
            shapes[index] = f"(?P<{field}>{shapes[index]})"
        return rf"(?s)\A{bar.join(shapes)}{bar}*\n\z"

    def _recover(self, rows: Sequence[bytes]) -> pl.DataFrame:
        """Surplus separators belong to free text. A row is kept if it reads the same however they are shared out."""
        texts = pl.Series([row.decode(errors="replace") for row in rows if row.strip(self.separator.encode() + b" \n")])
        texts = texts.cast(pl.String)
        early, late = (texts.str.extract_groups(self._pattern(each)).struct.unnest() for each in (".*?", ".*"))
        agreed = early["start"].is_not_null()
        for name in (name for name in self.where if name != "name"):
            agreed &= early[name].eq_missing(late[name])
        self.skipped[MISSHAPEN] += len(texts) - int(agreed.sum())
        return _stripped(early.filter(agreed).select(list(self.where)))
