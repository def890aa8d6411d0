import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from simgap.train.optimisers import MOMENTUM, WEIGHT_DECAY, optimiser_for, orthogonalised


@given(st.integers(1, 24), st.integers(1, 24), st.integers(0, 99))
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(rows, columns, seed):
    rng = np.random.default_rng(seed)
    left, _, right = np.linalg.svd(rng.normal(size=(rows, columns)), full_matrices=False)
    matrix = left * rng.uniform(1, 20, len(right)) @ right
    found = left.T @ orthogonalised(torch.tensor(matrix)).numpy() @ right.T
    assert found == pytest.approx(np.eye(len(right)), abs=0.35)
    assert found == pytest.approx(np.diag(found.diagonal()), abs=1e-6)


def test_muon_follows_torchs_own_for_matrices_and_adamw_for_the_rest():
    torch.manual_seed(0)
    ours = nn.Linear(12, 6)
    theirs = nn.Linear(12, 6)
    theirs.load_state_dict(ours.state_dict())
    start = ours.weight.detach().clone()
    shared = {"lr": 1e-3, "weight_decay": WEIGHT_DECAY}
    optimisers = [
        optimiser_for(ours, "muon"),
        torch.optim.Muon(
            [theirs.weight], momentum=MOMENTUM, adjust_lr_fn="match_rms_adamw", **shared
        ),
        torch.optim.AdamW([theirs.bias], **shared),
    ]
    for inputs in torch.randn(4, 30, 12):
        (ours(inputs).square().sum() + theirs(inputs).square().sum()).backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
    moved = (ours.weight - start).norm()
    assert (ours.weight - theirs.weight).norm() < 0.05 * moved  # torch's computes in bfloat16
    assert ours.bias.tolist() == pytest.approx(theirs.bias.tolist(), abs=1e-5)
