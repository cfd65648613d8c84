"""Train a normalizer on a corpus's `norm` column, and store it in an existing model.

Usage: add_normalizer.py MODEL TRAIN DEV
"""

import sys
from pathlib import Path

import postil
from postil.systems.normalizer.training import NormalizerTrainer
from postil.training.corpus import TrainingCorpus
from postil.training.progress import ProgressReporter
from postil.training.recipe import read_recipe

if __name__ == "__main__":
    model_path, train_path, dev_path = map(Path, sys.argv[1:])
    model, dev = postil.load(model_path), postil.read(dev_path).sentences
    trainer = NormalizerTrainer(
        recipe=read_recipe("default"),
        corpus=TrainingCorpus(dev, [], model.card.fields),
        dev=dev,
        seed=0,
        reporter=ProgressReporter(False, None),
    )
    normalizer = trainer.train_normalizer(model.annotator, postil.read(train_path).sentences)
    model.normalizer_entries = normalizer.to_entries()
    model.save(model_path)
