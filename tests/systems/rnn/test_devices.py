"""The code paths for an accelerator and for bfloat16, as far as a CPU can run them."""

import numpy as np
import pytest
import torch

from postil.systems.pie.training import PieTask
from postil.systems.schmid.training import SchmidLemmatizerTask, SchmidTaggerTask

TASKS = [
    ("schmid", SchmidTaggerTask),
    ("schmid", SchmidLemmatizerTask),
    ("creten", PieTask),
    ("pie", PieTask),
]


@pytest.fixture(params=TASKS, ids=["schmid tagger", "schmid lemmatizer", "creten", "pie"])
def task(request, build_trainer, write_small_recipe):
    name, task_class = request.param
    return task_class(build_trainer(write_small_recipe(name)))


def compute_batch_loss(task):
    rng = np.random.default_rng(0)
    return task.compute_loss(task.collate(task.create_batches(rng)[1], rng))


def test_loss_and_gradients_need_no_tensor_values_on_host(task):
    """Meta tensors have no values, so an operation that would synchronize a GPU raises."""
    task.device = torch.device("meta")
    task.network.to(task.device)
    compute_batch_loss(task).backward()
    assert all(parameter.grad.is_meta for parameter in task.network.parameters())


def test_accelerator_path_gives_cpu_loss(task, monkeypatch):
    task.network.eval()
    expected = compute_batch_loss(task)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert compute_batch_loss(task).isclose(expected, rtol=1e-4)


def test_bfloat16_loss_is_close_to_float32_loss(task, monkeypatch):
    task.network.eval()
    expected = compute_batch_loss(task)
    # oneDNN has bfloat16 RNNs only for some CPUs.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    with torch.autocast("cpu", torch.bfloat16):
        loss = compute_batch_loss(task)
    assert loss.isclose(expected, rtol=0.02)
