"""Contextual word embeddings from a pretrained transformer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from typing import TYPE_CHECKING

import numpy as np

from postil.errors import ModelError, format_install_hint
from postil.pipeline.batch import TokenBatch
from postil.pipeline.onnx_session import OnnxSession
from postil.pipeline.windows import split_into_windows
from postil.utils.ragged import FloatArray, IntArray, compute_segment_starts

if TYPE_CHECKING:
    from tokenizers import Tokenizer

WINDOW_WORDS = 64
MAX_SUBWORDS = 7
"""A longer word is truncated in the middle, so that a window has at most 512 subwords."""
BATCH_SUBWORDS = 384
QUANTIZED_STDS = 4.0
"""The uint8 range, in standard deviations on either side of a channel's mean."""
MAX_CACHED_WORDS = 200_000
"""Training encodes the dev set many times."""

SubwordWindow = tuple[tuple[int, ...], ...]
"""The subword ids of each word."""


@dataclass(frozen=True)
class Transformer:
    tokenizer_json: bytes
    session: OnnxSession

    def tokenize_form(self, form: str) -> tuple[int, ...]:
        # Upper-case text splits into single characters. Some tokenizers need the leading space.
        text = " " + (form.lower() if form.isupper() and len(form) > 1 else form)
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids or self._boundary_ids[-1:]
        if len(ids) > MAX_SUBWORDS:
            del ids[MAX_SUBWORDS // 2 : -(MAX_SUBWORDS + 1) // 2]
        return tuple(ids)

    def tokenize_batch(self, batch: TokenBatch) -> tuple[list[SubwordWindow], list[slice]]:
        """Return the overlapping windows of `batch`, and the output words of each."""
        subword_ids = [self.tokenize_form(form) for form in batch.unique_forms]
        words = [subword_ids[form_id] for form_id in batch.form_ids.tolist()]
        spans = split_into_windows(batch.sentence_lengths, WINDOW_WORDS)
        windows = map(slice, spans.starts, spans.starts + spans.sizes)
        outputs = map(slice, spans.output_starts - spans.starts, spans.output_ends - spans.starts)
        return [tuple(words[window]) for window in windows], list(outputs)

    def embed(self, windows: Sequence[SubwordWindow]) -> Iterator[tuple[SubwordWindow, FloatArray]]:
        """Yield each window, in any order, with the mean subword state of each of its words."""
        bos_id, eos_id = self._boundary_ids
        # The graph accepts no padding.
        for size, group in groupby(sorted(windows, key=_count_subwords), _count_subwords):
            same_size, step = list(group), max(1, BATCH_SUBWORDS // size)
            for start in range(0, len(same_size), step):
                batch = same_size[start : start + step]
                ids = np.array([[bos_id, *chain(*window), eos_id] for window in batch], np.int32)
                for window, states in zip(batch, self.session.run({"pieces": ids})[0], strict=True):
                    lengths = np.array([*map(len, window)])
                    sums = np.add.reduceat(states[1:-1], compute_segment_starts(lengths))
                    yield window, sums / lengths[:, None]

    @cached_property
    def _boundary_ids(self) -> list[int]:
        return list(self._tokenizer.encode("").ids)

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        try:
            from tokenizers import Tokenizer

            tokenizer = Tokenizer.from_buffer(self.tokenizer_json)
        except (ModuleNotFoundError, AttributeError) as error:
            message = "The model's pretrained encoder needs tokenizers, below version 1."
            raise ModelError(message, format_install_hint("large")) from error
        except ValueError as error:
            hint = "Upgrade tokenizers, or get a new copy of the model."
            raise ModelError(f"Cannot load the model's tokenizer: {error}.", hint) from error
        tokenizer.encode_special_tokens = True  # A literal <s> in the input is text.
        return tokenizer


def _count_subwords(window: SubwordWindow) -> int:
    return sum(map(len, window))


@dataclass(frozen=True)
class PretrainedEncoder:
    transformer: Transformer
    mean_and_std: FloatArray
    """Shape (2, hidden_size), measured on the training corpus."""
    _cache: dict[SubwordWindow, IntArray] = field(default_factory=dict, init=False, compare=False)

    def encode(self, batch: TokenBatch) -> IntArray:
        """Return standardized uint8 embeddings of shape (word_count, hidden_size)."""
        windows, outputs = self.transformer.tokenize_batch(batch)
        cache, (mean, std) = self._cache.copy(), self.mean_and_std
        encoded = {window: cache[window] for window in windows if window in cache}
        for window, states in self.transformer.embed([*set(windows) - encoded.keys()]):
            scaled = 127.5 * (1 + (states - mean) / (QUANTIZED_STDS * std))
            encoded[window] = scaled.clip(0, 255).round().astype(np.uint8)
        if sum(map(len, cache | encoded)) > MAX_CACHED_WORDS:
            self._cache.clear()
        if batch.word_count <= MAX_CACHED_WORDS:
            self._cache.update(encoded)
        return np.concatenate([encoded[w][rows] for w, rows in zip(windows, outputs, strict=True)])
