import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postil import formats
from postil.document import MAX_SENTENCE_TOKENS
from postil.errors import InputError

VERSE = "Der künec sprach: 'vn̄ d' man,\nwer ist daz?' Si swei[c].\n\nez was spâte\n"


def read_text(text, format="text", file_encoding="utf-8", **options):
    return formats.read(io.BytesIO(text.encode(file_encoding)), format, **options)


def list_forms(document):
    return [[token.form for token in sentence] for sentence in document]


def format_text(document):
    stream = io.BytesIO()
    document.write(stream, "text")
    return stream.getvalue().decode()


def test_write_text_keeps_line_breaks():
    assert format_text(read_text(VERSE)) == VERSE


def test_write_tokens_as_text_gives_sentence_per_line():
    assert format_text(read_text("er\nkam\n.\n\n_\n#\n", "tokens")) == "er kam .\n_ #\n"


@pytest.mark.parametrize(
    "variant",
    ["\ufeff" + VERSE, VERSE.replace("\n", "\r\n"), VERSE.replace("\n", "\r"), VERSE.strip()],
)
def test_read_ignores_bom_and_line_end_style(variant):
    assert list_forms(read_text(variant)) == list_forms(read_text(VERSE))


def test_read_empty_file_gives_no_sentences():
    assert list_forms(read_text("")) == []
    assert format_text(read_text("")) == ""


def test_read_non_utf8_requires_encoding():
    with pytest.raises(InputError, match=r":2: .*--encoding"):
        list_forms(read_text("der\nkünec", file_encoding="cp1252"))
    assert list_forms(read_text("der künec", file_encoding="cp1252", encoding="cp1252")) == [
        ["der", "künec"]
    ]


def test_read_passes_elisions_to_tokenizer(add_labels):
    assert list_forms(add_labels(read_text("l’olive"), elisions=frozenset({"l'"}))) == [
        ["l’", "olive"]
    ]


def test_read_long_line_uses_bounded_memory():
    document = read_text("ſô wart " * 40_000)
    tracemalloc.start()
    try:
        sizes = [len(sentence) for sentence in document.stream()]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sizes == [MAX_SENTENCE_TOKENS] * 40
    assert peak < 4_000_000


@given(st.text("abS.,'\"()[] \n", max_size=60))
def test_write_text_round_trips(text):
    assert list_forms(read_text(format_text(read_text(text)))) == list_forms(read_text(text))


def test_read_unpunctuated_verse_gives_sentence_per_line(shared):
    path = shared / "samples/txt/mhdbdb-nibelungenlied-B.txt"
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    assert len(formats.read(path).sentences) == len(lines)
