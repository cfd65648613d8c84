import gzip
import io

import pytest

from postil import formats

pytestmark = pytest.mark.filterwarnings("ignore::postil.errors.PostilWarning")


@pytest.mark.parametrize(
    ("part", "expected_count"),
    [
        ("rem/test.tsv.gz", 109_707),
        ("dutch/test", 41_856),
        ("gysseling/test", 18_496),
        ("old-french/test", 10_151),
        ("old-italian/test.conllu.gz", 10_151),
        ("middle-french/test.conllu.gz", 10_417),
        ("gothic/test.conllu.gz", 10_198),
        ("birchbark/test.conllu.gz", 10_004),
        ("latin/test.conllu.gz", 10_962),
    ],
)
def test_patch_unchanged_corpus_keeps_bytes(shared, part, expected_count):
    token_count = 0
    for path in formats.list_input_files([shared / "corpora" / part]):
        document = formats.read(path)
        tokens = [token for sentence in document for token in sentence]
        # Universal Dependencies counts a contraction's words.
        token_count += sum(len(t.analyses) for t in tokens) if "conllu" in part else len(tokens)
        output = io.BytesIO()
        document.write(output)
        data = path.read_bytes()
        is_unchanged = output.getvalue() == (
            gzip.decompress(data) if path.suffix == ".gz" else data
        )
        assert is_unchanged, path
    assert token_count == expected_count
