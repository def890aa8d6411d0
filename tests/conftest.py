import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import simgap
from simgap.cli import main
from simgap.render.backend import render_device

render_device()  # it finds libLLVM, which must happen before any test imports Dr.Jit

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real datasets in ../shared/data may not be redistributed, and are absent")
    return SHARED


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMGAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refusal(self):
        """The one line of a user's mistake."""
        assert (self.code, self.out) == (2, "")
        (line,) = self.err.splitlines()
        assert line.startswith("error: ")
        return line


@pytest.fixture
def cli(capsys, monkeypatch):
    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["simgap", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """A backbone with random weights: enough to learn from, and it needs no network."""
    import timm
    import torch
    from safetensors.torch import save_file

    from simgap.models.catalogue import DINOV2_S

    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    save_file(
        timm.create_model(DINOV2_S.architecture, num_classes=0).state_dict(),
        folder / "model.safetensors",
    )
    return str(folder)


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets") / "data"
    simgap.render("street", 20, folder, engine="lambert", size="112x84", depth=True, normals=True)
    return folder


@pytest.fixture(scope="session")
def model(tmp_path_factory, streets, weights):
    folder = tmp_path_factory.mktemp("model") / "model"
    simgap.train(streets, folder, weights=weights, steps=80)
    return folder
