"""The XML reader's limits and messages, and the patcher."""

import gc
import gzip
import io
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import postil
from postil.errors import InputError
from postil.formats import xml
from postil.formats.source import Source


@pytest.fixture
def words(tmp_path):
    def read(body, prolog="", **options):
        path = tmp_path / "edition.xml"
        text = f"{prolog}<TEI><text><p>{body}</p></text></TEI>"
        path.write_bytes(text.encode(errors="surrogateescape"))
        return [token.form for sentence in postil.read(path, **options) for token in sentence]

    return read


def format_doctype(declarations):
    return f"<!DOCTYPE TEI [{declarations}]>"


def declare_entity_chain(levels, width):
    return '<!ENTITY e0 "ha ">' + "".join(
        f'<!ENTITY e{level + 1} "{f"&e{level};" * width}">' for level in range(levels)
    )


OVER_LIMIT = {
    "nested entities": (
        "&e9;",
        format_doctype(declare_entity_chain(9, 10)),
        "limit of 250,000 characters",
    ),
    "nested entities in an attribute": (
        '<lb n="&e9;"/>',
        format_doctype(declare_entity_chain(9, 10)),
        "limit",
    ),
    "a long chain of entities": ("&e99;", format_doctype(declare_entity_chain(99, 1)), "40 levels"),
    "one entity many times": (
        "&e;" * 5000,
        format_doctype(f'<!ENTITY e "{"<p>a</p>" * 2000}">'),
        "limit of 100 times its size",
    ),
    "a circle": ("&a;", format_doctype('<!ENTITY a "&b;"><!ENTITY b "&a;">'), "contains itself"),
    "many entities": (
        "a",
        format_doctype(declare_entity_chain(10_001, 0)),
        "limit of 10,000 entities",
    ),
    "depth": ("<hi>" * 100_000, "", "deeper than the limit of 256"),
    "depth in a choice": ("<choice>" * 100_000, "", "deeper than the limit of 256"),
    "a word": ("a" * 5_000_000, "", "limit of 1,000,000 characters"),
    "a choice": (f"<choice>{' ' * 11_000_000}</choice>", "", "limit of 10 MB"),
    "a note": (f"<note>{' ' * 11_000_000}</note>", "", "limit of 10 MB"),
    "a comment": (f"<!--{' ' * 11_000_000}-->", "", "limit of 10 MB"),
}


@pytest.mark.parametrize("case", OVER_LIMIT)
def test_parser_over_limit_raises_input_error(words, case):
    body, prolog, message = OVER_LIMIT[case]
    with pytest.raises(InputError, match=message):
        words(body, prolog)


def test_parser_within_limits_reads_all_text(words):
    assert (
        words("<hi>" * 250 + "&e3;" + "</hi>" * 250, format_doctype(declare_entity_chain(3, 10)))
        == ["ha"] * 1000
    )


@pytest.mark.parametrize("address", ["other.txt", "{}/other.txt", "file://{}/other.txt"])
def test_parser_rejects_external_entity(words, tmp_path, address):
    (tmp_path / "other.txt").write_text("private")
    with pytest.raises(InputError, match="never includes a file or URL"):
        words("&e;", format_doctype(f'<!ENTITY e SYSTEM "{address.format(tmp_path)}">'))


def test_parser_rejects_external_entity_in_dtd(words, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    (tmp_path / "a.dtd").write_text('<!ENTITY % file SYSTEM "other.txt"><!ENTITY e "%file;">')
    with pytest.raises(InputError, match="never includes a file or URL"):
        words("&e;", '<!DOCTYPE TEI SYSTEM "a.dtd">')


def test_parser_relative_dtd_supplies_only_entities(words, tmp_path):
    (tmp_path / "my dtd").mkdir()
    (tmp_path / "my dtd/letters.ent").write_text('<!ENTITY uo "uͦ">', "utf-8")
    (tmp_path / "my dtd/a.dtd").write_text(
        '<!ENTITY % letters SYSTEM "letters.ent">%letters;<!ATTLIST lb break CDATA "no">'
    )
    assert words("z&uo;<lb/>im", '<!DOCTYPE TEI SYSTEM "my%20dtd/a.dtd">') == ["zuͦ", "im"]


@pytest.mark.parametrize("address", ["{}/a.dtd", "file://{}/a.dtd"])
def test_parser_ignores_absolute_dtd(words, tmp_path, address):
    (tmp_path / "a.dtd").write_text('<!ENTITY uo "uo">')
    prolog = f'<!DOCTYPE TEI SYSTEM "{address.format(tmp_path)}">'
    assert words("m&aelig;re", prolog) == ["mære"]
    for body in ("z&uo;", '<w lemma="z&uo;">zu</w>', '<w>a</w><w lemma="z&uo;">zu</w>'):
        with pytest.raises(InputError, match=r"&uo; is not declared here.* does not fetch"):
            words(body, prolog)


@pytest.mark.parametrize(
    ("body", "line", "column", "message"),
    [
        ("a\nb & c", 2, 4, "Write & as &amp;"),
        ("a\n\n<hi>b</l>", 3, 8, "mismatched tag"),
        ("a\nb &nbsp;", 2, 3, "entity"),
        ("a\nw\udceep", 2, 2, "0xEE is not UTF-8 text.*--encoding"),
    ],
)
def test_parser_error_has_line_and_column(words, body, line, column, message):
    with pytest.raises(InputError, match=message) as caught:
        words(body)
    assert (caught.value.line, caught.value.column) == (line, column)


def test_parser_encoding_option_overrides_declaration(words):
    assert words("w\udceep", '<?xml version="1.0" encoding="UTF-8"?>', encoding="cp1252") == ["wîp"]


@pytest.mark.parametrize(
    "words", ["der wunderalte ritterlîche küneginne, ", '<w n="1">der</w> <w n="2">man</w>\n']
)
def test_parser_memory_is_independent_of_file_size(tmp_path, add_labels, words):
    def measure_peak(size):
        path = tmp_path / "edition.xml.gz"
        body = words * (size // len(words))
        path.write_bytes(gzip.compress(f"<TEI><text><p>{body}</p></text></TEI>".encode()))
        counts = []

        def count_blocks(sentences):
            for sentence in sentences:
                counts.append(sys.getallocatedblocks())
                yield sentence

        gc.collect()
        before = sys.getallocatedblocks()
        add_labels(postil.read(path)).add_transform(count_blocks).write(tmp_path / "tagged.xml")
        return max(counts) - before

    assert measure_peak(600_000) < 1.5 * measure_peak(200_000)


@pytest.fixture(scope="module")
def save_source(tmp_path_factory):
    path = tmp_path_factory.mktemp("xml") / "file.xml"

    def save(text):
        path.write_bytes(text.encode())
        return Source(path, path.name)

    return save


def test_subtrees_have_text_and_position_without_skipped_elements(save_source):
    source = save_source(
        '<r xmlns:n="urn:n">\n<n:a k="v">x<b><c>no</c></b>y<c/>z</n:a><b><a/></b></r>'
    )
    (element,) = xml.iter_subtrees(source, "a", skip=["b"])
    assert (element.namespace, element.get("k"), element.line) == ("urn:n", "v", 2)
    assert (element.get_full_text(), [child.name for child in element.children]) == ("xyz", ["c"])


@given(
    st.text(
        st.characters(codec="utf-8", exclude_categories=["Cc", "Cn"])
        | st.sampled_from("\r\n\t'\"<&")
    )
)
def test_patcher_escapes_any_text(save_source, text):
    source, output = save_source("<r><a old='1' /></r>"), io.BytesIO()
    (element,) = xml.iter_subtrees(source, "a")
    with xml.Patcher(source, output) as patcher:
        patcher.set_attributes(element.start, {"old": text, "new": text})
        patcher.append(element, xml.format_element("b", {}, xml.escape(text)))
    (patched,) = xml.iter_subtrees(save_source(output.getvalue().decode()), "a")
    assert (patched.get("old"), patched.get("new"), patched.get_full_text()) == (text, text, text)


def test_list_dependencies_returns_each_dtd_file_that_is_read(tmp_path):
    (tmp_path / "dtd").mkdir()
    (tmp_path / "dtd/a.dtd").write_text(
        '<!ENTITY % b SYSTEM "b.ent">%b;<!ENTITY % c SYSTEM "c">%c;'
    )
    (tmp_path / "dtd/b.ent").write_text('<!ENTITY e "x">')
    (path := tmp_path / "text.xml").write_text('<!DOCTYPE r SYSTEM "dtd/a.dtd"><r>&e;</r>')
    expected = [tmp_path / "dtd/a.dtd", tmp_path / "dtd/b.ent"]
    assert xml.list_dependencies(Source(path, path.name)) == expected
