"""The character, n-gram and word ids of folded forms."""

from collections.abc import Sequence

import numpy as np

from postil.utils.ragged import IntArray
from postil.utils.string_index import StringVocabulary

PAD_ID, UNKNOWN_ID, BOS_ID, EOS_ID, FIRST_CHAR_ID = range(5)
BOUNDARY_SIZE = 2
"""The number of BOS symbols before a form, and of EOS symbols after it."""
MAX_FORM_LENGTH = 32
"""A longer form is truncated in the middle."""
MAX_NGRAM_LENGTH = 5

_HASH_FACTOR = np.uint32(2654435761)


class FormVocabulary:
    def __init__(self, alphabet: str, words: Sequence[str], ngram_bucket_count: int) -> None:
        """`words` are the folded forms that have a word embedding. Any other has word id 0."""
        self.alphabet = alphabet
        self.char_count = len(alphabet) + FIRST_CHAR_ID
        self.words = StringVocabulary(words, first_id=1, unknown_id=0)
        self.ngram_bucket_count = ngram_bucket_count
        code_points = [ord(char) for char in alphabet]
        self._char_ids = np.full(max(code_points, default=0) + 2, UNKNOWN_ID, np.int32)
        self._char_ids[code_points] = np.arange(len(alphabet)) + FIRST_CHAR_ID
        self._char_ids[0] = PAD_ID

    def encode_chars(self, forms: Sequence[str]) -> tuple[IntArray, IntArray]:
        """Return a padded row of ids per form, with boundary symbols, and the lengths without."""
        half = MAX_FORM_LENGTH // 2
        truncated = [f if len(f) <= MAX_FORM_LENGTH else f[:half] + f[-half:] for f in forms]
        code_points = np.array(truncated).view(np.uint32).reshape(len(forms), -1)
        lengths = np.count_nonzero(code_points, axis=1)
        char_ids = np.zeros((len(forms), code_points.shape[1] + 2 * BOUNDARY_SIZE), np.int32)
        char_ids[:, :BOUNDARY_SIZE] = BOS_ID
        char_ids[:, BOUNDARY_SIZE:-BOUNDARY_SIZE] = self._char_ids.take(code_points, mode="clip")
        eos_columns = lengths[:, None] + BOUNDARY_SIZE + np.arange(BOUNDARY_SIZE)
        np.put_along_axis(char_ids, eos_columns, EOS_ID, axis=1)
        return char_ids, lengths

    def encode_slots(self, forms: Sequence[str]) -> tuple[IntArray, IntArray]:
        """Return the ids and counts of the edit slots: the characters, one BOS and one EOS."""
        char_ids, lengths = self.encode_chars(forms)
        return char_ids[:, BOUNDARY_SIZE - 1 :], lengths + 2

    def hash_ngrams(self, char_ids: IntArray) -> IntArray:
        """Return the n-gram buckets of each row of `char_ids`, with 0 for padding."""
        unsigned = char_ids.astype(np.uint32)
        hashes, buckets = unsigned * _HASH_FACTOR, []
        for length in range(2, MAX_NGRAM_LENGTH + 1):
            last_chars = unsigned[:, length - 1 :]
            hashes = ((hashes[:, :-1] >> 7) ^ hashes[:, :-1] ^ last_chars) * _HASH_FACTOR
            # An n-gram has at most one boundary symbol at each end.
            is_valid = (last_chars != PAD_ID) & (unsigned[:, length - 2 : -1] != EOS_ID)
            is_valid[:, 0] = False
            buckets.append(((hashes >> 8) % (self.ngram_bucket_count - 1) + 1) * is_valid)
        return np.concatenate(buckets, axis=1).astype(np.int32)
