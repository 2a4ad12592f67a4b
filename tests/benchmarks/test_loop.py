import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from benchmark.training import loop, speedups
from screening import ScreeningError


def run(checkpoint=None, *, stop=2.0, identity="a", rate=0.1):
    torch.manual_seed(0)
    model, taken = nn.Sequential(nn.Dropout(0.02), nn.Linear(2, 1)), []

    def loss(rng, progress):
        if progress >= stop:
            raise KeyboardInterrupt
        taken.append(progress)
        points = torch.from_numpy(rng.standard_normal((32, 2), np.float32))
        return (model(points)[:, 0] - points @ torch.tensor([2.0, -1.0])).square().mean()

    loop.train(model, loss, loop.Schedule(steps=80, rate=rate), name="line", checkpoint=checkpoint, identity=identity)
    return model[1].weight[0].tolist(), len(taken)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    whole, _ = run()
    assert whole == pytest.approx([2, -1], abs=0.2)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "line.pt", stop=0.25)
    assert run(tmp_path / "line.pt") == (whole, 60)
    assert run(tmp_path / "line.pt") == (whole, 0)


def test_a_checkpoint_of_other_data_is_not_resumed(tmp_path):
    run(tmp_path / "line.pt")
    assert run(tmp_path / "line.pt", identity="b")[1] == 80


def test_divergence_is_an_error():
    with pytest.raises(ScreeningError, match="diverged"):
        run(rate=1e30)


def test_the_digest_follows_content_and_labels_but_not_order():
    table = pd.DataFrame({"image": [np.zeros((2, 2)), np.ones((2, 2))], "label": ["a", "b"]})
    assert loop.trained_on(table) == loop.trained_on(table[::-1])
    assert loop.trained_on(table) != loop.trained_on(table.assign(label=["b", "a"]))


@pytest.mark.parametrize(("kernel", "stride", "size"), [(3, 1, 8), (5, 2, 8), (3, 2, 7), (5, 1, 7)])
def test_the_quick_depthwise_gradient_is_the_true_one(kernel, stride, size):
    plain = nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=4)
    quick = copy.deepcopy(plain)
    speedups.freeze(quick)
    maps = torch.rand(2, 4, size, size, requires_grad=True)
    expected, found = (torch.autograd.grad(conv(maps).square().sum(), maps)[0] for conv in (plain, quick))
    torch.testing.assert_close(found, expected)
