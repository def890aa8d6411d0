"""Class tables: which stored number or colour stands for which class."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.files import read_json, read_text, read_yaml
from simgap.core.labels import IGNORE, STREET7, Classes, Mask
from simgap.data.classes.table_text import parse_rows
from simgap.data.folders import child

MAX_MASK_CLASSES = 254
VOID_NAMES = {"void", "unlabeled", "unlabelled", "ignore", "__ignore__"}
TABLE_FILES = (
    *("classes.json", "classes.txt", "classes.csv", "classes.yaml", "classes.names", "obj.names"),
    *("labelmap.txt", "label_colors.txt", "class_dict.csv", "_classes.csv", "dataset_meta.json"),
)
Row = tuple[int | None, str, int | None]  # stored value, name, colour as 0xRRGGBB


def key(name: str) -> str:
    """What two class names must share to match: all but case, and spaces against underscores."""
    return " ".join(re.split(r"[\s_-]+", normalize("NFC", name).strip().strip("_").casefold()))


def packed(colour: Iterable[Any]) -> int:
    red, green, blue = list(map(int, colour))[:3]
    return red << 16 | green << 8 | blue


@dataclass(frozen=True)
class ClassTable:
    rows: tuple[Row, ...]

    @property
    def names(self) -> dict[int, str]:
        """By stored value, as boxes use it: no name is special."""
        return {value: name for value, name, _ in self.rows if value is not None}

    @cached_property
    def classes(self) -> Classes:
        """Of masks, in which a void class is no class."""
        return tuple(dict.fromkeys(n for _, n, _ in self.rows if n.casefold() not in VOID_NAMES))

    @cached_property
    def _lookups(self) -> tuple[dict[int, int], dict[int, int] | None]:
        index = {name: i for i, name in enumerate(self.classes)}
        values = {v: index.get(name, IGNORE) for v, name, _ in self.rows if v is not None}
        # Where classes share a colour, the first one that is scored wins.
        by_rank = sorted(self.rows, key=lambda row: -index.get(row[1], IGNORE))
        colours = {c: index.get(name, IGNORE) for _, name, c in by_rank if c is not None}
        return ({IGNORE: IGNORE, 0xFFFF: IGNORE} if values else {}) | values, colours or None

    def mask(self, path: Path, load: Callable[[], np.ndarray] | None = None) -> Mask:
        if len(self.classes) > MAX_MASK_CLASSES:
            raise SimgapError(f"{path}: over the limit of {MAX_MASK_CLASSES} classes for masks")
        return Mask(path, *self._lookups, load=load)


def listed(names: Iterable[str]) -> ClassTable:
    return ClassTable(tuple((i, name, None) for i, name in enumerate(names)))


def _table(text: str) -> ClassTable:
    """From `name=RRGGBB` entries, numbered from 0 unless one starts with `value:`."""
    rows: list[Row] = []
    for entry in text.split(","):
        value, name, colour = re.fullmatch(r"\s*(?:(\d+):)?(.+)=(\w+)\s*", entry).groups()  # type: ignore[union-attr]
        rows.append((int(value) if value else len(rows), name, int(colour, 16)))
    return ClassTable(tuple(rows))


CITYSCAPES_TRAIN_IDS = _table(
    "road=804080, sidewalk=f423e8, building=464646, wall=66669c, fence=be9999, pole=999999,"
    "traffic light=faaa1e, traffic sign=dcdc00, vegetation=6b8e23, terrain=98fb98, sky=4682b4,"
    "person=dc143c, rider=ff0000, car=00008e, truck=000046, bus=003c64, train=005064,"
    "motorcycle=0000e6, bicycle=770b20, void=000000"
)
_SCORED_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
_UNSCORED_COLOURS = {
    **{0: 0, 1: 0, 2: 0, 3: 0, 4: 0x141414, 5: 0x6F4A00, 6: 0x510051, 9: 0xFAAAA0, 10: 0xE6968C},
    **{14: 0xB4A5B4, 15: 0x966464, 16: 0x96785A, 18: 0x999999, 29: 0x00005A, 30: 0x00006E},
    34: 0x00008E,  # GTA5's licence plates
}
CITYSCAPES_IDS = ClassTable(
    tuple(
        (value, *row[1:])
        for value, row in zip(_SCORED_IDS, CITYSCAPES_TRAIN_IDS.rows, strict=False)
    )
    + tuple((value, "void", colour) for value, colour in _UNSCORED_COLOURS.items())
)
CAMVID = _table(
    "sky=808080, building=800000, pole=c0c080, road=804080, pavement=3c28de, tree=808000,"
    "sign=c08080, fence=404080, car=400080, pedestrian=404000, bicyclist=0080c0, void=000000"
)
SYNTHIA = _table(
    "void=000000, sky=808080, building=800000, road=804080, sidewalk=0000c0, fence=404080,"
    "vegetation=808000, pole=c0c080, car=400080, traffic sign=c08080, pedestrian=404000,"
    "bicycle=0080c0, lane marking=00af00, void=000000, void=000000, traffic light=008080,"
    "12:lane marking=00ac00"  # as SYNTHIA-AL paints it
)
SYNTHIA_CITYSCAPES = _table(
    "void=000000, sky=4682b4, building=464646, road=804080, sidewalk=f423e8, fence=404080,"
    "vegetation=6b8e23, pole=999999, car=00008e, traffic sign=dcdc00, pedestrian=dc143c,"
    "bicycle=770b20, motorcycle=0000e6, parking slot=faaaa0, road work=804040,"
    "traffic light=faaa1e, terrain=98fb98, rider=ff0000, truck=000046, bus=003c64, train=005064,"
    "wall=66669c, lane marking=66669c"
)
VOC = _table(
    "background=000000, aeroplane=800000, bicycle=008000, bird=808000, boat=000080, bottle=800080,"
    "bus=008080, car=808080, cat=400000, chair=c00000, cow=408000, diningtable=c08000, dog=400080,"
    "horse=c00080, motorbike=408080, person=c08080, pottedplant=004000, sheep=804000, sofa=00c000,"
    "train=80c000, tvmonitor=004080, 255:void=e0e0c0"
)
BUILT_IN = {
    "street7": listed(STREET7),
    "cityscapes-ids": CITYSCAPES_IDS,
    "cityscapes-train-ids": CITYSCAPES_TRAIN_IDS,
    "camvid": CAMVID,
    "synthia": SYNTHIA,
    "synthia-cityscapes": SYNTHIA_CITYSCAPES,
    "voc": VOC,
}
TableLike = str | Path | list[str] | tuple[str, ...] | ClassTable | None


def load_table(names: TableLike) -> ClassTable | None:
    """From a built-in's name, a file, a list, or names between commas."""
    if names is None or isinstance(names, ClassTable):
        return names
    if isinstance(names, list | tuple):
        return listed(names)
    if str(names).casefold() in BUILT_IN:
        return BUILT_IN[str(names).casefold()]
    if not Path(names).exists() and (
        "," in str(names) or not (Path(names).suffix or "/" in str(names))
    ):
        if "," not in str(names) and get_close_matches(str(names), BUILT_IN, cutoff=0.7):
            raise unknown_name("class table", str(names), BUILT_IN)
        return listed(name.strip() for name in str(names).split(",") if name.strip())
    return read_table(Path(names))


def own_table(*folders: Path | None) -> ClassTable | None:
    """The table that the first of these folders keeps beside its labels."""
    found = filter(None, (child(folder, *TABLE_FILES) for folder in folders))
    return next(map(read_table, found), None)


def read_table(path: Path) -> ClassTable:
    suffix = path.suffix.casefold()
    if suffix in (".json", ".yaml", ".yml"):
        return table_from(read_json(path) if suffix == ".json" else read_yaml(path), path)
    return _checked(parse_rows(read_text(path), path), path)


def table_from(value: Any, path: Path) -> ClassTable:
    """From a list of names, {value: name}, {name: value} or {name: [r, g, b]}, or from a YOLO,
    COCO or Datumaro file that holds one."""
    try:
        return _checked(_structured_rows(value), path)
    except TypeError, ValueError, KeyError, AttributeError:
        raise SimgapError(
            f"{path}: not a class table; give a list of names, or 'value: name' pairs"
        ) from None


def _structured_rows(value: Any) -> list[Row]:
    if None in (value.values() if isinstance(value, dict) and _is_by_value(value) else value):
        raise TypeError
    if isinstance(value, list):
        if any(isinstance(name, dict | list) for name in value):
            return [(int(entry["id"]), str(entry["name"]), None) for entry in value]
        return [(i, str(name).strip(), None) for i, name in enumerate(value)]
    if colours := value.get("segmentation_colors"):
        named = _structured_rows(value["label_map"])
        return [(v, name, packed(c)) for (v, name, _), c in zip(named, colours, strict=True)]
    for holder in ("names", "classes", "categories", "label_map"):
        if isinstance(value.get(holder), list | dict):
            return _structured_rows(value[holder])
    if any(isinstance(entry, dict) for entry in value.values()):
        raise TypeError
    if _is_by_value(value):
        return sorted((int(v), str(name).strip(), None) for v, name in value.items())
    return [
        (None, str(name), packed(v)) if isinstance(v, list) else (int(v), str(name), None)
        for name, v in value.items()
    ]


def _is_by_value(table: dict) -> bool:
    return all(re.fullmatch(r"-?\d+", str(entry)) for entry in table)


def _checked(rows: list[Row], path: Path) -> ClassTable:
    values = [value for value, _, _ in rows if value is not None]
    if not rows or len(set(values)) < len(values):
        raise SimgapError(
            f"{path}: names no class, or gives one value to two; give each class a value of its own"
        )
    return ClassTable(tuple(rows))
