"""Class tables kept as lines of text or as a spreadsheet's CSV."""

import csv
import re
from pathlib import Path

from simgap.core.errors import SimgapError

_HEADINGS = re.compile(
    r"((id|index|value|name|class|label|category|pixel|colou?r|[rgb]|red|green|blue)s?[ _-]?)+",
    re.I,
)


def parse_rows(text: str, path: Path) -> list[tuple[int | None, str, int | None]]:
    """Each line is a name, with a value, a colour, both or neither, in any order."""
    numbered = [(n, line.strip()) for n, line in enumerate(text.splitlines(), start=1)]
    lines = [(n, line) for n, line in numbered if line.strip(",;\t ") and not line.startswith("#")]
    is_csv = path.suffix.casefold() == ".csv"
    cells = [
        [re.sub(r"^(\d+)\.0*$", r"\1", cell) for cell in _cells(line, is_csv)] for _, line in lines
    ]
    if len(cells) > 1 and _has_heading(cells, is_csv, path):
        lines = lines[1:]
        cells = cells[1:]
    counts = [sum(map(str.isdecimal, row)) for row in cells]
    names = [" ".join(cell for cell in row if not cell.isdecimal()) for row in cells]
    if not is_csv and (0 in counts or not all(names) or _repeats(names)):
        return [(i, line, None) for i, (_, line) in enumerate(lines)]  # bare names, digits and all
    rows: list[tuple[int | None, str, int | None]] = []
    for (number, _), row, name, count in zip(lines, cells, names, counts, strict=True):
        if count != counts[0] or count not in (0, 1, 3, 4) or not name:
            raise SimgapError(
                f"{path}, line {number}: not like the other classes; give each a name and "
                "either a value, or red, green and blue, or both"
            )
        numbers = [int(cell) for cell in row if cell.isdecimal()]
        colour = numbers[-3] << 16 | numbers[-2] << 8 | numbers[-1] if count >= 3 else None
        rows.append((numbers[0] if count in (1, 4) else len(rows), name, colour))
    return rows


def _has_heading(cells: list[list[str]], is_csv: bool, path: Path) -> bool:
    first, *rest = cells
    has_numbers = [any(map(str.isdecimal, row)) for row in cells]
    if is_csv and not has_numbers[0] and all(has_numbers[1:]):
        return True
    is_colour = len(first) < 3 and re.fullmatch("[rgb]|red|green|blue", first[0], re.I)
    if len(first) >= 2 - is_csv and all(map(_HEADINGS.fullmatch, first)):
        return not is_colour
    if len(first) == 1 and re.fullmatch(
        r"class(es)?|categor(y|ies)|class[_-]?names?", first[0], re.I
    ):
        return True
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
        return [cell for cell in re.split(r"[\s,;:]+", line) if cell]
    separator = max(",;\t", key=line.count)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator)) if cell.strip()]
