"""Rate decay, early stopping and time limits, given scripted dev scores."""

from types import SimpleNamespace

import pytest
import torch

from postil.systems.pie.training import PieTask
from postil.systems.rnn import training
from postil.systems.schmid.training import SchmidLemmatizerTask, SchmidTaggerTask
from postil.training import loop
from postil.training.checkpoint import Checkpoint


class ScriptedTask(training.EarlyStoppingTask):
    """Each of an epoch's two steps adds the learning rate to the one weight."""

    name = "scripted"

    def __init__(self, trainer, scores):
        changes = {"optimizer": "sgd", "learning_rate": 1.0, "decay": 0.5}
        changes |= {"decay_stalled_epochs": 2, "max_stalled_epochs": 3}
        schedule = trainer.recipe.schedule.model_copy(update=changes)
        super().__init__(trainer, torch.nn.PReLU(init=0), schedule, "tag")
        self.scores, self.evaluated_weights, self.step_count = iter(scores), [], 0

    def create_batches(self, rng):
        return [0, 1]

    def collate(self, batch, rng):
        return batch

    def compute_loss(self, inputs):
        self.step_count += 1
        return -self.network.weight.sum()

    def compute_dev_scores(self):
        self.evaluated_weights.append(self.network.weight.item())
        return {"tag": next(self.scores)}


def test_stalled_run_decays_rate_then_stops_with_best_weights(build_trainer):
    task = ScriptedTask(build_trainer("creten"), [50, 70, 60, 65, 69, 99])
    task.run(Checkpoint(None, ""))
    assert task.evaluated_weights == [2, 4, 6, 8, 9]
    assert task.network.weight.item() == 4
    assert not task.trainer.is_cut_short


@pytest.mark.parametrize(
    ("scores", "expected_weight", "is_cut_short"),
    [([70, 50, 60, 65], 2, False), ([70, 50, 60, 80], 6.5, True), ([50, 60, 70, 65], 6, True)],
)
def test_time_limit_keeps_best_weights_and_flags_rising_run(
    scores, expected_weight, is_cut_short, build_trainer, monkeypatch
):
    task = ScriptedTask(build_trainer("creten"), scores)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: task.step_count))
    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=lambda: 0))
    task.trainer.deadline = 6.9
    task.run(Checkpoint(None, ""))
    assert task.step_count == 7
    assert (task.network.weight.item(), task.trainer.is_cut_short) == (
        expected_weight,
        is_cut_short,
    )


def test_language_model_weight_decays_when_its_loss_stalls(build_trainer, write_small_recipe):
    task = PieTask(build_trainer(write_small_recipe("creten-lemmas")))
    losses = iter([9, 8, 8.5, 8.2, 8.1, 7])
    task.compute_dev_loss, task.compute_dev_scores = lambda _: next(losses), dict
    weights = [task.on_epoch_end(epoch) and task.language_model_weight for epoch in range(1, 7)]
    assert weights == [0.3, 0.3, 0.3, 0.15, 0.075, 0.075]


def test_schmid_lemmatizer_gets_remaining_time(build_trainer, write_small_recipe, monkeypatch):
    time_limits = {}

    def record_time_limit(task, seed, seconds, *_):
        time_limits[type(task)] = seconds

    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=lambda: 30 * len(time_limits)))
    monkeypatch.setattr(training, "fit", record_time_limit)
    trainer = build_trainer(write_small_recipe("schmid"))
    trainer.deadline = 100
    trainer.train()
    assert time_limits == {SchmidTaggerTask: 50, SchmidLemmatizerTask: 70}
