"""Opening files, and choosing and writing outputs."""

import errno
import gzip
import io
import os

import pytest

from postil import formats
from postil.document import Analysis
from postil.errors import InputError, OutputError, PostilWarning, UsageError

pytestmark = pytest.mark.filterwarnings("error::postil.errors.PostilWarning")

WORD = "1\ta" + "\t_" * 8 + "\n"


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("a", "Uns ist in alten mæren", "text"),
        ("a.txt", "Word, of honour\nis all, he said\n", "text"),
        ("a.txt", "1\tUns ist in alten\n2\tvon helden lobebæren\n", "text"),
        ("a.txt", "<r>est ist\nschweigen", "text"),
        ("A.TOKENS", "a", "tokens"),
        ("a.txt", "token\tlemma\na\ta\n", "tsv"),
        ("a", "token;lemma\na;a\n", "csv"),
        ("a", 'form,pos\n",",X\n', "csv"),
        ("a", "<s>\na\nb\n</s>\n", "vertical"),
        ("a.conll", WORD, "conllu"),
        ("a", "# sent_id = 1\n1 a _\n", "conllu"),
        ("a.json", '{"tokens": ["a"]}', "jsonl"),
        ("a.txt", '<my xmlns="http://www.tei-c.org/ns/1.0"/>', "tei"),
        ("a.xml", "<text><cora-header/></text>", "cora"),
    ],
)
def test_detect_format_uses_name_or_signature(read_data, name, text, format):
    assert read_data(text, name).format == format
    assert read_data(gzip.compress(text.encode()), f"{name}.gz").format == format
    assert read_data(text, name, "tokens").format == "tokens"


def test_detect_format_headerless_table_warns(read_data):
    with pytest.warns(PostilWarning, match="looks like a table"):
        assert read_data("a\tX\nb\tX\nc\tX\n", "a.txt").format == "text"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"%PDF-1.7", "This is a PDF"),
        ("a.odt", b"PK\x03\x04mimetype", "a zip archive"),
        ("a.xml", b"<saga><p/></saga>", "root element <saga>"),
        ("a.xml", b"<a>\n</b>", "a.xml:2:3: This is not well-formed"),
        ("a.tsv", b"form\na\nw\xeep\n", "a.tsv:3:2: The byte 0xEE .*--encoding"),
        ("a.csv", "form\na\n".encode("utf-16"), "a.csv:1:1: .*--encoding utf-16"),
        ("a.tokens.gz", gzip.compress(b"a\n" * 99)[:-9], "damaged or truncated"),
        ("a.tokens.gz", gzip.compress(b"a\n")[:-8] + bytes(8), "damaged or truncated"),
        ("a.tokens.gz", gzip.compress(b"a" * 17_000_000), ":1: This line is longer"),
        ("a.txt.gz", gzip.compress(b"b\n" + b"a" * 2_000_000), ":2: .*characters without a space"),
    ],
    ids=range(10),
)
def test_read_unreadable_file_reports_cause(read_data, list_tokens, name, data, message):
    with pytest.raises(InputError, match=message):
        list_tokens(read_data(data, name))


def test_write_infers_format_from_suffix(read_data, tmp_path):
    read_data("a\n", "a.tokens").write(tmp_path / "new" / "a.conllu.gz")
    assert WORD in gzip.decompress((tmp_path / "new" / "a.conllu.gz").read_bytes()).decode()


def test_write_failure_keeps_old_output(read_data, tmp_path):
    (tmp_path / "out.tsv").write_text("old")
    with pytest.raises(InputError):
        read_data("a\n\n" * 999 + "b\tX\n", "a.tokens").write(tmp_path / "out.tsv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_write_onto_source_allows_only_patch(tmp_path, add_labels):
    path = tmp_path / "a.tsv"
    path.write_text("form\nA\n")
    document = add_labels(formats.read(path))
    assert document.is_patched_output()
    assert not document.is_patched_output("csv")
    assert not document.is_patched_output(dialect="pie")
    with pytest.raises(OutputError, match="would replace this input"):
        document.write(path, "csv")
    document.write(path)
    assert path.read_text() == "form\tpos\tmorph\tlemma\nA\tX\tNom.Sg\ta\n"


def test_patch_writes_changed_labels_and_refuses_changed_tokens(read_data, serialize):
    document = read_data("form\tlemma\na\tx\nb\ty\n")
    tokens = document.sentences[0].tokens
    tokens[0].analyses = (Analysis(lemma="z"),)
    assert serialize(document) == "form\tlemma\na\tz\nb\ty\n"
    tokens.pop()
    with pytest.raises(UsageError, match="added, removed or changed in form"):
        serialize(document)


def test_patch_changed_source_is_refused(tmp_path, serialize):
    path = tmp_path / "a.tsv"
    path.write_text("form\na\n")
    document = formats.read(path)
    assert len(document.sentences) == 1
    path.write_text("form\nnew\na\n")
    with pytest.raises(InputError, match="has changed"):
        serialize(document)


@pytest.mark.parametrize(
    ("text", "format", "lost"),
    [
        ("form\tpos\tnote\na\tX\tb\n", "tokens", "pos or the column 'note'"),
        ("form\tpos\txpos\na\tX\tY\n", "conllu", "pos"),
        ("My text\nform\tpos\n# hm\na\tX\n", "csv", "the rows above the header or the comments"),
        ("<s>\n<lb/>\na\n<g/>\nb\n</s>\n", "tsv", "the markup or the spacing"),
        ("text_id,form\nA,a\n", "tokens", "the texts' ids"),
        (
            "# by = me\n1\ta\t_\t_\t_\t_\t0\troot\t_\tGloss=b\n",
            "jsonl",
            "the comments, the syntax or the notes in MISC",
        ),
        ('{"page": 1, "tokens": ["a"]}', "tsv", "the sentences' 'page'"),
    ],
)
def test_convert_warns_about_dropped_content(read_data, serialize, text, format, lost):
    with pytest.warns(PostilWarning, match=f"^input: {format} output cannot hold {lost}.$"):
        serialize(read_data(text), format)


@pytest.mark.parametrize("format", ["csv", "xlsx", "vertical", "jsonl"])
def test_convert_table_round_trips(read_data, serialize, format):
    table = (
        'form\tpos\tlemma\tnorm\tgroup\tnote\n<text id="A">\n'
        "zem\tAPPR+DDART\tze+dër\tzem\tg1\t=so\n"
        '\n</text>\n<text id="B">\nja\t_\t_\t_\t_\t\n\n</text>\n'
    )
    assert serialize(read_data(serialize(read_data(table), format)), "tsv") == table


def test_convert_renames_custom_column_that_shadows_field(read_data, serialize):
    assert '"own_start": "3r"' in serialize(read_data("form,start\na,3r\n"), "jsonl")
    table = read_data("Beleg,form\na,short\n", "a.csv", columns="form=Beleg")
    assert serialize(table, "tsv") == "form\town_form\na\tshort\n\n"


def test_concatenate_tables_merges_columns(read_data):
    documents = [
        read_data("x\tform\n1\ta\n", "one.tsv"),
        read_data("form\ty\tpos\nb\t2\tX\n", "two.tsv"),
    ]
    output = io.BytesIO()
    formats.write_concatenated(documents, output, "csv")
    assert output.getvalue() == b"form,pos,x,y,text_id\na,_,1,,one\n\nb,X,,2,two\n\n"


@pytest.mark.parametrize("format", ["xlsx", "tei", None])
def test_concatenate_unsupported_format_is_refused(read_data, format):
    with pytest.raises(UsageError, match="2 inputs cannot share one"):
        formats.write_concatenated(
            [read_data("form\na\n", "a.tsv"), read_data(WORD)], io.BytesIO(), format
        )


def test_write_to_full_stream_raises_output_error(read_data):
    class FullStream(io.RawIOBase):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OutputError, match="Cannot write the output: No space left"):
        read_data("a\n", "a.tokens").write(FullStream())


def test_write_onto_dependency_is_refused(tmp_path):
    (dtd := tmp_path / "signs.ent").write_text('<!ENTITY et "und">')
    text = '<!DOCTYPE TEI SYSTEM "signs.ent"><TEI><text><body><p>&et;</p></body></text></TEI>'
    (tmp_path / "a.xml").write_text(text)
    document = formats.read(tmp_path / "a.xml")
    assert document.list_dependencies() == [dtd]
    with pytest.raises(OutputError, match="would replace this input"):
        document.write(dtd)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no POSIX modes")
def test_write_new_file_keeps_private_mode_of_source(tmp_path):
    (tmp_path / "a.txt").write_text("geheim")
    (tmp_path / "a.txt").chmod(0o600)
    formats.read(tmp_path / "a.txt").write(tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").stat().st_mode & 0o777 == 0o600
