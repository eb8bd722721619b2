"""The format-independent table of a file's cells, and the context in which a file is parsed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

from scoring.errors import InvalidFile
from scoring.readers.ids import IdIndex

type Column = Sequence[str]

LIST_SEPARATOR = "\x1f"  # separates the elements of a list that is stored in one cell
# Includes the output of NumPy's `savetxt`, and of Excel in six other languages.
BOOLEAN_LITERALS = dict.fromkeys(
    f"0 0.0 0. {0:.18e} {0:f} false falsch faux falso onwaar".split(), False
) | dict.fromkeys(f"1 1.0 1. {1:.18e} {1:f} true wahr vrai vero verdadero verdadeiro waar".split(), True)
SAMPLE_SIZE = 60
MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000


def validate_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InvalidFile(f"The file has more than {MAX_CELLS:,} cells. Leave out what is not needed.", "too large")


def is_flag_or_probability(cell: str) -> bool:
    return cell.lower() in BOOLEAN_LITERALS or (cell.startswith("0.") and cell[2:].isdecimal())


def sample_cells(cells: Column, size: int = SAMPLE_SIZE) -> list[str]:
    """At most `size` non-empty cells, evenly spaced over the column."""
    return [cell for cell in cells[:: len(cells) // size + 1] if cell] or list(filter(None, cells))[:size]


def matches_majority(predicate: Callable[[str], object], cells: Column) -> bool:
    sample = sample_cells(cells)
    return 2 * sum(bool(predicate(cell)) for cell in sample) > len(sample)


@dataclass
class ParseContext:
    """The expectations for a file, and the notes that parsing adds."""

    is_value: Callable[[str], bool]  # whether a cell can be a value
    allows_any_label: bool = False  # no labels are declared, so `is_value` accepts any text
    is_numeric: bool = False  # values are numbers, not labels
    allows_lists: bool = False  # a value may be several labels
    allows_multi_hot: bool = False  # a value may be a 0 or 1 for each label
    is_labels_file: bool = False  # every label occurs once, and a row may omit its last cells
    item_count: int | None = None  # None for a gold
    id_index: IdIndex | None = None
    id_column: str = ""
    value_column: str = ""
    value_columns: tuple[str, ...] = ()
    slice_columns: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    ambiguities: list[str] = field(
        default_factory=list
    )  # errors that are raised for a new gold and ignored for a stored one

    def is_id(self, cell: str) -> bool:
        return self.id_index is not None and self.id_index.find_index(cell) is not None

    def list_slice_columns(self, table: Table) -> list[int]:
        names = set(map(str.casefold, self.slice_columns))
        return [column for column, name in enumerate(table.names) if name.casefold() in names]

    def validate_row_count(self, row_count: int) -> None:
        """Reject an excessive `row_count` before the rows exhaust the memory."""
        if self.item_count is not None and row_count > 4 * self.item_count + 100_000:
            raise InvalidFile(
                f"The file has far more lines than the {self.item_count:,} items. Is it the right file?",
                "wrong number of rows",
            )
        if row_count > MAX_ROWS:
            raise InvalidFile(f"The file has more than {MAX_ROWS:,} rows. Is it the right file?", "too large")


@dataclass(frozen=True)
class Table:
    """Columns of equal length. An empty line is a row of empty cells."""

    columns: list[Column]
    line_numbers: Sequence[int]  # each row's position in the file, from 1
    names: list[str] = field(default_factory=list)
    row_noun: str = "Line"  # precedes a row's number in messages
    has_positional_columns: bool = True  # false if the columns are keys of JSON objects
    is_keyed: bool = False  # the first column has the keys of one JSON object, and `names` are generated
    has_extra_cells: bool = False  # rows differ in length, and their extra cells are joined in the last column
    separator: str = ""
    skipped_lines: tuple[tuple[int, str], ...] = ()  # line number and text of skipped lines that may be mistyped values

    def __len__(self) -> int:
        return len(self.line_numbers)

    def format_location(self, row: int) -> str:
        return f"{self.row_noun} {self.line_numbers[row]}"

    def get_name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def join_row_cells(self) -> Column:
        """The concatenated cells of each row. The text is empty only if the whole row is."""
        return self.columns[0] if len(self.columns) == 1 else list(map("".join, zip(*self.columns, strict=True)))

    def drop_empty_rows(self) -> Table:
        if all(self.columns[0]):
            return self
        row_texts = self.join_row_cells()
        columns: list[Column] = [list(compress(column, row_texts)) for column in self.columns]
        return replace(self, columns=columns, line_numbers=list(compress(self.line_numbers, row_texts)))

    def take_rows(self, count: int) -> Table:
        return replace(
            self, columns=[column[:count] for column in self.columns], line_numbers=self.line_numbers[:count]
        )

    def select_columns(self, columns: Sequence[int]) -> Table:
        names = [self.names[column] for column in columns] if self.names else []
        return replace(self, columns=[self.columns[column] for column in columns], names=names)
