"""Cells, character decoder and early stopping that the `schmid` and `pie` systems share."""
