"""A user lexicon (`--lexicon`), which guides any system without retraining."""
