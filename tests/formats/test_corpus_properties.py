"""What holds for all the corpus and layout formats alike."""

import codecs
import io
import re
import warnings

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from postil import formats
from postil.document import Analysis
from postil.errors import PostilError

SAMPLES = {
    "cora": """<text id="a"><header>h</header>
<token><dipl utf="ſoltu"/><mod utf="ſolt"><pos tag="VV"/></mod><mod utf="u"/></token>
<token><dipl utf="gân"/><mod utf='gân' checked="n" ><lemma tag="gân"/>
<boundary tag="S"/></mod></token>
<comment type="K">k</comment><token><mod utf="Ende"></mod></token></text>""",
    "folia": """<FoLiA xmlns="http://ilk.uvt.nl/folia" xml:id="d" version="2.5.1">
<metadata><annotations><pos-annotation set="x"/></annotations></metadata><text><div>
<s xml:id="s"><w space="no"><t>ſolt</t><pos class="V"><feat subset="a" class="b"/></pos></w>
<w><t>u</t><lemma class="du"/></w></s>
<p><t>gân <t-style>En</t-style>de</t></p></div></text></FoLiA>""",
    "treebank": """<treebank><sentence><word form="ſolt" postag="v2" lemma="s"/>
<word form="gân"/></sentence><sentence><word form="Ende"/></sentence></treebank>""",
    "tiger": """<corpus><s><graph><terminals><t word="ſolt" pos="V"/>
<t word="gân"/></terminals></graph></s><s><terminals><t word="Ende"/></terminals></s></corpus>""",
    "page": """<PcGts><Page><ReadingOrder><RegionRef regionRef="r" index="1"/></ReadingOrder>
<TextRegion id="r"><TextLine><TextEquiv><Unicode>ſolt gân En¬</Unicode></TextEquiv></TextLine>
<TextLine><Word><TextEquiv><Unicode>de</Unicode></TextEquiv></Word></TextLine>
</TextRegion></Page></PcGts>""",
    "alto": """<alto><Page><TextBlock ID="a" IDNEXT="b"><TextLine><String CONTENT="ſolt"/><SP/>
<String CONTENT="gân En"/><HYP/></TextLine></TextBlock>
<TextBlock ID="b"><TextLine><String CONTENT="de"/></TextLine></TextBlock></Page></alto>""",
}
ELEMENT = r"<(?P<name>[\w-]+)[^>]*?(/>|>.*?</(?P=name)>)"
PATCHED = ["cora", "folia"]


def read_document(data, format=None):
    return formats.read(io.BytesIO(data), format)


def write_document(document, format=None):
    output = io.BytesIO()
    document.write(output, format)
    return output.getvalue()


def list_labels(document):
    return [[(t.form, t.pos, t.morph, t.lemma) for t in s] for s in document.stream()]


def is_insertion_only(source, output):
    rest = iter(output)
    return all(byte in rest for byte in source)


SAVINGS = {
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: f'<?xml version="1.0" encoding="UTF-16"?>{text}'.encode("utf-16"),
    "latin-1": lambda text: f'<?xml version="1.0" encoding="ISO-8859-1"?>{text}'.encode(
        "latin-1", "xmlcharrefreplace"
    ),
    "comment": lambda text: f"<!-- <w> -->\n{text}\n\n".encode(),
}


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
@pytest.mark.parametrize("format", SAMPLES)
def test_encoding_and_line_end_variants_give_same_result(add_labels, format, save):
    source = save(SAMPLES[format])
    expected = list_labels(add_labels(read_document(SAMPLES[format].encode())))
    assert (read_document(source).format, expected[-1][-1][0]) == (format, "Ende")
    output = write_document(add_labels(read_document(source)))
    assert list_labels(read_document(output)) == expected
    if format in PATCHED:
        assert is_insertion_only(source, output)
        assert (b"\n" in output.replace(b"\r\n", b"")) == (b"\r\n" not in source)
        assert write_document(read_document(source)) == source


@pytest.mark.parametrize("format", SAMPLES)
def test_empty_file_gives_no_sentences(add_labels, format):
    assert list_labels(read_document(b"", format)) == []
    assert write_document(add_labels(read_document(b"", format))) in (
        b"",
        b"form\tpos\tmorph\tlemma\n",
    )


@st.composite
def corrupt_bytes(draw, format):
    """A sample with some of its tags, attributes or characters dropped, copied or renamed."""
    text = SAMPLES[format]
    names = st.sampled_from(re.findall(r"<(\w[\w-]*)", text))
    for _ in range(draw(st.integers(1, 3))):
        pattern = draw(st.sampled_from([ELEMENT, ELEMENT, r' [\w:]+="[^"]*"', "."]))
        spans = [actual.span(1) for actual in re.finditer(f"(?s)(?=({pattern}))", text)]
        if not spans:
            break
        (start, end), (index, _) = draw(st.sampled_from(spans)), draw(st.sampled_from(spans))
        substring, name = text[start:end], draw(names)
        text = draw(
            st.sampled_from(
                [
                    text[:start] + text[end:],
                    text[:index] + substring + text[index:],
                    f"{text[:start]}<{name}>{substring}</{name}>{text[end:]}",
                    text[:start] + re.sub('"[^"]*"', '""', substring) + text[end:],
                ]
            )
        )
    return text.encode()


@pytest.mark.parametrize("format", SAMPLES)
@settings(max_examples=120)
@given(data=st.data())
def test_corrupted_file_gives_result_or_input_error(add_labels, format, data):
    source = data.draw(corrupt_bytes(format))
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = list_labels(add_labels(read_document(source, format)))
            output = write_document(add_labels(read_document(source, format)))
        except PostilError:
            return
        assert all(sentence and all(form for form, *_ in sentence) for sentence in expected)
        if format in PATCHED:
            assert list_labels(read_document(output, format)) == expected
            assert is_insertion_only(source, output)
            assert write_document(add_labels(read_document(output, format))) == output


awkward = st.sampled_from(
    [*"_#+\"'<\\&⁊", "--", "]]>", "<script>", "=1+1", "&amp;", "a b", "vn̄", "\uf161", "(.)", "a-"]
)
visible = st.text(st.characters(exclude_categories=("C", "Z")), min_size=1, max_size=4)
words = st.tuples(awkward | visible, awkward | visible)


@pytest.mark.parametrize("format", PATCHED)
@given(st.lists(st.lists(words, min_size=1, max_size=4), min_size=1, max_size=3))
def test_special_characters_round_trip_in_new_file(format, sentences):
    # In CorA the editor's full stop ends a sentence.
    assume(format != "cora" or all(form != "(.)" for item in sentences for form, _ in item))
    placeholders = "\n\n".join("\n".join("x" * len(sentence)) for sentence in sentences)
    document = read_document(placeholders.encode(), "tokens")
    for actual, sentence in zip(document, sentences, strict=True):
        for token, (form, label) in zip(actual, sentence, strict=True):
            token.form, token.analyses = form, (Analysis("NA", label, lemma=label),)
    assert list_labels(read_document(write_document(document, format))) == list_labels(document)
