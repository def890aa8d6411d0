"""Class tables kept as lines of text or as a spreadsheet's CSV."""

import csv
import re
from pathlib import Path
from statistics import mode

from simgap.core.errors import SimgapError

_HEADINGS = re.compile(
    r"((id|index|value|name|class|label|category|pixel|colou?r|[rgb]|red|green|blue)s?[ _-]?)+",
    re.I,
)
_CLASS_HEADING = re.compile(r"class(es)?|categor(y|ies)|class[ _-]?names?", re.I)
# A blank row, a comment that is no colour, or Excel's line that names the separator.
_NO_CLASS = re.compile(r'[,;\s"]*|#(?![0-9a-fA-F]{6}\b).*|"?sep=.?"?')
_NAME_HEADINGS = (r"((class|label|category)[ _-]?)?name", "class|label", "category")  # best first
_CHANNEL_HEADINGS = ("r|red", "g|green", "b|blue")
_STATISTICS = re.compile(r"count|instances|objects|images|frequency|weight", re.I)


def parse_rows(text: str, path: Path) -> list[tuple[int | None, str, int | None]]:
    """Each line is a name, with a value, a colour, both or neither, in any order."""
    numbered = [(n, line.strip()) for n, line in enumerate(text.splitlines(), start=1)]
    lines = [(n, line) for n, line in numbered if not _NO_CLASS.fullmatch(line)]
    is_csv = path.suffix.casefold() == ".csv"
    cells = [_cells(line, is_csv) for _, line in lines]
    filled = [list(filter(None, row)) for row in cells]
    if len(cells) > 1 and _has_heading(filled, is_csv, path):
        lines = lines[1:]
        filled = [list(filter(None, _by_heading(cells[0], row))) for row in cells[1:]]
    numbers = [[number for cell in row for number in _numbers(cell)] for row in filled]
    names = [" ".join(cell for cell in row if not _numbers(cell)) for row in filled]
    few_have_numbers = sum(map(bool, numbers)) <= max(len(lines) / 2, not all(numbers))
    if not is_csv and (few_have_numbers or not all(names) or _repeats(names)):
        first = -1 if names[:1] == ["__ignore__"] else 0  # as LabelMe counts its labels.txt
        return [(i, line, None) for i, (_, line) in enumerate(lines, first)]  # digits and all
    usual = mode([len(own) for own in numbers if own] or [0])
    rows: list[tuple[int | None, str, int | None]] = []
    for (line, _), own, name in zip(lines, numbers, names, strict=True):
        rgb = own[-3:] if usual >= 3 else []
        if len(own) != usual or usual not in (0, 1, 3, 4) or not name or any(c >> 8 for c in rgb):
            raise SimgapError(
                f"{path}, line {line}: not like the other classes; give each a name and either a "
                "value, or red, green and blue, or both, and start any other line with #"
            )
        colour = int.from_bytes(rgb) if rgb else None
        rows.append((own[0] if usual in (1, 4) else len(rows), name, colour))
    return rows


def _numbers(cell: str) -> list[int]:
    """A whole number, or a colour as #804080 or (128, 64, 128); none if the cell is text."""
    if re.fullmatch("#[0-9a-fA-F]{6}", cell):
        return list(bytes.fromhex(cell[1:]))
    if re.fullmatch(r"[(\[]?(\d+[,\s]+){2}\d+[)\]]?", cell):
        return list(map(int, re.findall(r"\d+", cell)))
    is_whole = re.fullmatch(r"-?\d{1,12}([.,]0*|([.,]\d+)?E\+\d\d)?", cell)
    return [round(float(cell.replace(",", ".")))] if is_whole else []


def _by_heading(heading: list[str], row: list[str]) -> list[str]:
    """A row's name, value and colour, in that order, from the columns that are headed so."""
    cells = {title: cell for title, cell in zip(heading, row, strict=False) if cell}
    if len(cells) < sum(map(bool, row)):  # some cell has no heading of its own
        return row

    def under(patterns: tuple[str, ...]) -> list[str]:
        return [title for p in patterns for title in cells if re.fullmatch(p, title, re.I)]

    channels = [cells.pop(title) for title in under(_CHANNEL_HEADINGS)]
    named = [cells[title] for title in under(_NAME_HEADINGS) if not _numbers(cells[title])]
    words = named[:1] or [cell for cell in cells.values() if not _numbers(cell)]
    rest = [c for title, c in cells.items() if _numbers(c) and not _STATISTICS.fullmatch(title)]
    return [*words, *sorted(rest, key=lambda cell: len(_numbers(cell))), *channels]


def _has_heading(cells: list[list[str]], is_csv: bool, path: Path) -> bool:
    first, *rest = cells
    has_numbers = [any(map(_numbers, row)) for row in cells]
    if is_csv and not has_numbers[0] and all(has_numbers[1:]):
        return True
    is_colour = len(first) < 3 and re.fullmatch("[rgb]|red|green|blue", first[0], re.I)
    if len(first) >= 2 - is_csv and all(map(_HEADINGS.fullmatch, first)):
        return not is_colour
    if (is_csv or len(first) == 1) and any(map(_CLASS_HEADING.fullmatch, first)):
        return not has_numbers[0]
    if is_csv and any(len(row) == 1 and _CLASS_HEADING.fullmatch(row[0]) for row in rest):
        raise SimgapError(f"{path}: has lines above its heading; start them with #")
    # A spreadsheet's lone column may have any heading, in any language.
    if (
        is_csv
        and len(first) == 1
        and first[0][0].isupper()
        and all(row[0].islower() for row in rest)
    ):
        raise SimgapError(
            f"{path}: '{first[0]}' may be a heading or the first class; make the first line "
            "'class' if it is a heading, or put that line above it"
        )
    return False


def _repeats(names: list[str]) -> bool:
    """As "1 euro" and "2 euro" do without their numbers. Only void is listed twice on purpose."""
    named = [name for name in names if name.casefold() not in ("void", "ignore")]
    return len(set(named)) < len(named)


def _cells(line: str, is_csv: bool) -> list[str]:
    if not is_csv:
        return [
            cell for cell in re.split(r"[\s,;:]+", re.sub(r"\(([\d\s,]+)\)", r" \1 ", line)) if cell
        ]
    separator = max(",;\t", key=line.count)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
