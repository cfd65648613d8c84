"""Rules that keep the lemmas of unseen words plausible."""
