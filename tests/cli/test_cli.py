import os
import subprocess
import sys

import numpy as np
import pytest
from samples import mask_dataset

import simgap
from simgap.cli.commands import app
from simgap.core.files import parse_yaml, read_yaml

_LOADED = """
import sys
from simgap.cli import main
try:
    main()
finally:
    print(sorted({"torch", "mitsuba", "drjit", "timm"} & set(sys.modules)), file=sys.stderr)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["--help"],
        ["check", "data"],
        ["convert", "data", "--to", "cityscapes", "--out", "out"],
        [
            "gap",
            "--sim",
            "data",
            "--real",
            "data",
            "--sim-pred",
            "data/masks",
            "--real-pred",
            "data/masks",
        ],
    ],
)
def test_light_commands_load_neither_torch_nor_mitsuba(tmp_path, words):
    mask_dataset(tmp_path / "data", {"a": np.uint8([[0, 1]])})
    done = subprocess.run(
        [sys.executable, "-c", _LOADED, *words], capture_output=True, text=True, check=True
    )
    assert done.stderr.strip() == "[]"


def test_every_command_is_a_function_even_after_its_package_is_imported():
    import simgap.render.sensor
    import simgap.report.pages
    import simgap.train.card

    names = [command.name or command.callback.__name__ for command in app.registered_commands]
    assert len(names) >= 11
    assert all(callable(getattr(simgap, name)) for name in names)


@pytest.mark.parametrize(
    ("kind", "one"), [("worlds", "street"), ("studies", "quickstart"), ("formats", "coco")]
)
def test_list(cli, kind, one):
    assert one in [entry["name"] for entry in cli("list", kind, "--json").json()]
    assert one in cli("list", kind).out


def test_doctor_explains_a_missing_llvm():
    assert all(check["ok"] for check in simgap.doctor() if check["name"] != "cache")
    environment = {
        **os.environ,
        "DRJIT_LIBLLVM_PATH": "/absent/libLLVM.so",
        "CUDA_VISIBLE_DEVICES": "",
    }
    done = subprocess.run(
        [sys.executable, "-m", "simgap", "doctor"], capture_output=True, text=True, env=environment
    )
    (broken,) = [line for line in done.stdout.splitlines() if line.startswith("BROKEN renderer")]
    assert (done.returncode, "install it with" in broken) == (2, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)),
            "over the limit",
        ),
        ("a: &a [*a]", "over the limit"),
        ("[" * 5000, "over the limit"),
        ("a: 1\nb: 2\na: 3", "line 3 repeats 'a'"),
        ("a: !!python/object/apply:os.getcwd []", "malformed YAML"),
        ("a:\n\tb: 1", "line 2"),
    ],
)
def test_bad_yaml_is_refused(text, words):
    with pytest.raises(simgap.SimgapError, match=words):
        parse_yaml(text, "file")


def test_yaml_as_windows_saves_it(tmp_path):
    (tmp_path / "a.yaml").write_bytes(
        b"\xef\xbb\xbfbase: &b {x: 1}\r\n\r\nother: {<<: *b, y: 2}\r\n"
    )
    assert read_yaml(tmp_path / "a.yaml") == {"base": {"x": 1}, "other": {"x": 1, "y": 2}}
