import gzip
import json
import os
import random
from itertools import product

import pytest
import toy
from cli_runner import run_cli
from hypothesis import given, settings
from hypothesis import strategies as st

import postil
from postil.formats import list_input_files

PARTS = ("train", "dev", "test")


def read_sentences(*paths):
    return sorted(
        repr((sentence.text_id, [(t.form, t.analyses, t.norm) for t in sentence]))
        for path in list_input_files(paths)
        for sentence in postil.read(path)
    )


def write_sized_texts(path, sizes):
    rows = [f"w{text}\tN\tt{text}\n" * size for text, size in enumerate(sizes)]
    path.write_text("form\tpos\ttext_id\n" + "".join(rows))
    return path


def read_files(directory):
    return {p.relative_to(directory): p.read_bytes() for p in directory.rglob("*") if p.is_file()}


def compute_distance(sizes, shares):
    targets = [sum(sizes) * share / 100 for share in shares]
    return sum((size - value) ** 2 / value for size, value in zip(sizes, targets, strict=True))


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.tsv"
    path.write_text(toy.generate_table(3, 0, 10), "utf-8")
    return path


@pytest.mark.filterwarnings("ignore:.*no closer split")
@settings(max_examples=25)
@given(sizes=st.lists(st.integers(1, 60), min_size=3, max_size=7), seed=st.integers(0, 9))
def test_partition_of_few_texts_is_optimal(tmp_path_factory, sizes, seed):
    directory = tmp_path_factory.mktemp("few")
    split = postil.split(
        write_sized_texts(directory / "c.tsv", sizes), directory / "out", shares="creten", seed=seed
    )
    partitions = (
        [
            sum(size for size, value in zip(sizes, parts, strict=True) if value == n)
            for n in range(3)
        ]
        for parts in product(range(3), repeat=len(sizes))
    )
    best = min(
        compute_distance(partition, (72, 8, 20)) for partition in partitions if all(partition)
    )
    assert compute_distance([p.tokens for p in split.parts.values()], (72, 8, 20)) == pytest.approx(
        best
    )


def test_split_of_many_texts_meets_ratios_and_follows_seed(tmp_path):
    rng = random.Random(0)
    corpus = write_sized_texts(tmp_path / "c.tsv", [rng.randint(1, 200) for _ in range(100)])
    first, _, other = (
        postil.split(corpus, tmp_path / name, seed=seed)
        for name, seed in [("first", 1), ("again", 1), ("other", 2)]
    )
    for split in first, other:
        assert [p.share for p in split.parts.values()] == pytest.approx([80, 10, 10], abs=0.1)
    assert read_files(tmp_path / "first") == read_files(tmp_path / "again")
    assert len({*first.parts["test"].texts} & {*other.parts["test"].texts}) < 5


@pytest.mark.filterwarnings("ignore::postil.PostilWarning")
@pytest.mark.parametrize(
    "name",
    ["c.tsv.gz", "c.csv", "c.vrt", "c.conllu", "c.jsonl", "c.tei.xml", "c.folia.xml", "c.xlsx"],
)
def test_split_keeps_texts_whole_in_source_format(tmp_path, corpus, name, recwarn):
    postil.read(corpus).write(source := tmp_path / name)
    recwarn.clear()
    split = postil.split(source, tmp_path / "out")
    assert any("copied verbatim" in str(w.message) for w in recwarn) == (name == "c.xlsx")
    assert read_sentences(tmp_path / "out") == read_sentences(source)
    for part, value in split.parts.items():
        ids = {sentence.text_id for sentence in postil.read(tmp_path / "out" / part / name)}
        assert ids == {text.text_id for text in value.texts}


CONLLU = (
    "# newdoc id = {0}\n# genre = sermon {0}\n1-2\tz{0}\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "1\tze\tze\tADP\t_\t_\t2\tcase\t_\tRef={0}\n2\t{0}\t{0}\tNOUN\t_\t_\t0\troot\t_\t_\n"
    "2.1\tist\t_\t_\t_\t_\t_\t_\t0:root\t_\n\n"
)
TEI = "\n<TEI xml:id='{0}'><teiHeader>{0}</teiHeader><text><p>von <hi>{0}</hi>.</p></text></TEI>"
TIGER = '\n<subcorpus name="{0}"><s><terminals><t word="{0}" pos="N"/></terminals></s></subcorpus>'
LAYOUTS = {
    "a.conllu": (
        "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC\n",
        CONLLU,
        "",
    ),
    "a.tsv": (
        "\ufeffMy corpus\r\nform\tpos\tfolio\r\n",
        '<text id="{0}" year="1200">\r\n# on {0}\r\n{0}\tN\t1r\r\n\r\n# end\r\n</text>\r\n\r\n',
        "",
    ),
    "a.csv": ("form;note;text_id\n", '{0};x;{0}\nist;"two\nlines";\n;;\n', ""),
    "a.vrt": (
        "<!-- #vrt positional-attributes: word pos -->\n<corpus>\n",
        '<doc id="{0}">\n<p>\n<s>\n{0}\tN\n</s>\n</p>\n</doc>\n',
        "</corpus>\n",
    ),
    "a.psd": ("", "( (IP-MAT\n  (NP (N {0})))\n  (ID {0},1.1))\n\n", ""),
    "tei.xml": (
        '<teiCorpus xmlns="http://www.tei-c.org/ns/1.0"><teiHeader>all</teiHeader>',
        TEI,
        "\n</teiCorpus>",
    ),
    "tiger.xml": ('<corpus id="c"><body>', TIGER, "\n</body></corpus>"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_split_preserves_bytes_and_shares_header(tmp_path, name):
    header, text, footer = LAYOUTS[name]

    def build_file(ids):
        return (header + "".join(map(text.format, ids)) + footer).encode()

    (tmp_path / name).write_bytes(build_file(["ana", "bert", "cuno", "dirk", "emma"]))
    split = postil.split(tmp_path / name, tmp_path / "out", shares="60/20/20")
    for part, value in split.parts.items():
        assert (tmp_path / "out" / part / name).read_bytes() == build_file(
            t.text_id for t in value.texts
        )


def test_split_keeps_interleaved_text_together(tmp_path):
    rows = "".join(f"{text}{row}\t{text}\n" for row in range(3) for text in "ab")
    (tmp_path / "c.tsv").write_text("form\ttext_id\n" + rows)
    postil.split(tmp_path / "c.tsv", tmp_path / "out", shares=(0.5, 0.5))
    parts = sorted((tmp_path / "out" / part / "c.tsv").read_text() for part in ("train", "test"))
    assert parts == [f"form\ttext_id\n{t}0\t{t}\n{t}1\t{t}\n{t}2\t{t}\n" for t in "ab"]


def test_split_rewrites_uncuttable_file_as_jsonl(tmp_path):
    (tmp_path / "c.psd").write_text("( (S (N ana)) (ID a,1)) ( (S (N bert)) (ID b,1))\n")
    with pytest.warns(postil.PostilWarning, match="new jsonl files"):
        postil.split(tmp_path / "c.psd", tmp_path / "out", shares="50/50")
    assert read_sentences(tmp_path / "out") == read_sentences(tmp_path / "c.psd")


def test_split_copies_whole_files_in_any_input_order(tmp_path):
    for index in range(10):
        path = tmp_path / "in" / f"genre{index % 2}" / f"{index // 2}.txt.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(f"ein wîp {index}".encode()))
    (tmp_path / "in" / "empty.txt").touch()
    postil.split(tmp_path / "in", tmp_path / "a")
    postil.split(list_input_files([tmp_path / "in"])[::-1], tmp_path / "b")
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b")
    copies = [item for part in PARTS for item in read_files(tmp_path / "a" / part).items()]
    assert sorted(copies) == sorted(read_files(tmp_path / "in").items())


def test_split_does_not_read_earlier_split_as_corpus(tmp_path, corpus):
    postil.split(tmp_path, tmp_path / "out")
    before = read_files(tmp_path)
    with pytest.raises(postil.InputError, match="earlier split"):
        postil.split(tmp_path, tmp_path / "second")
    with pytest.raises(postil.OutputError, match="replace this input"):
        postil.split(tmp_path / "out" / "train", tmp_path / "out", force=True)
    assert read_files(tmp_path) == before
    assert postil.split(tmp_path / "out" / "train", tmp_path / "second", shares="75/25").parts


def test_split_replaces_earlier_split_without_stale_files(tmp_path, corpus):
    postil.split(corpus, tmp_path / "out")
    (tmp_path / "out" / "notes.md").write_text("mine")
    postil.split(corpus, tmp_path / "out", shares="80/20", seed=1)
    assert read_sentences(tmp_path / "out") == read_sentences(corpus)
    assert (tmp_path / "out" / "notes.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [("dev/corpus.tsv", False), ("test/corpus.tsv", False), ("test/a.tsv", True)],
)
def test_split_keeps_changed_or_foreign_file_unless_forced(tmp_path, corpus, name, is_kept):
    postil.split(corpus, output := tmp_path / "out")
    (output / name).write_text("corrected")
    before = read_files(output)
    result = run_cli("split", corpus, "-o", output, "--shares", "80/20")
    assert (result.returncode, read_files(output)) == (1, before)
    assert str(output / name) in result.stderr
    assert run_cli("split", corpus, "-o", output, "--shares", "80/20", "--force").returncode == 0
    assert (b"corrected" in read_files(output).values()) == is_kept


def test_split_keeps_parts_of_another_corpus(tmp_path, corpus):
    postil.split(corpus, tmp_path / "out")
    with pytest.raises(postil.OutputError, match="another input"):
        postil.split(write_sized_texts(tmp_path / "c.tsv", [8, 1, 1]), tmp_path / "out")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX file modes")
def test_split_of_private_corpus_writes_private_files(tmp_path, corpus):
    corpus.chmod(0o600)
    postil.split(corpus, tmp_path / "out")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("out/*/*.tsv")} == {0o600}


def test_split_copies_dtd_files_into_each_part(tmp_path):
    for directory in "texts", "schema":
        (tmp_path / directory).mkdir()
    (tmp_path / "schema/main.dtd").write_text('<!ENTITY % signs SYSTEM "signs.ent"> %signs;')
    (tmp_path / "schema/signs.ent").write_text('<!ENTITY et "unde">')
    texts = "".join(TEI.format(name).replace("von", "&et;") for name in ("ana", "bert"))
    (source := tmp_path / "texts/all.xml").write_text(
        '<!DOCTYPE teiCorpus SYSTEM "../schema/main.dtd">'
        f'<teiCorpus xmlns="http://www.tei-c.org/ns/1.0">{texts}</teiCorpus>'
    )
    postil.split(source, tmp_path / "out", shares="50/50")
    for part in "train", "test":
        [sentence] = postil.read(tmp_path / "out" / part / "texts/all.xml")
        assert sentence.tokens[0].form == "unde"


def test_split_of_invalid_input_writes_nothing(tmp_path, corpus):
    (tmp_path / "bad.conllu").write_text("1\tonly two\n")
    with pytest.raises(postil.InputError):
        postil.split(tmp_path, tmp_path / "new" / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.conllu", "corpus.tsv"]


def test_split_warns_of_duplicate_texts(tmp_path):
    for name, text in {"a": "ein wîp", "b": "ein wîp", "c": "ein man", "d": "ein kint"}.items():
        (tmp_path / f"{name}.txt").write_text(text, "utf-8")
    with pytest.warns(postil.PostilWarning, match="a.txt and b.txt have the same words"):
        postil.split(tmp_path, tmp_path / "out", shares="50/50")


def test_split_of_too_few_texts_gives_hint(tmp_path):
    with pytest.raises(postil.InputError, match=r"only one text.*newdoc id"):
        postil.split(write_sized_texts(tmp_path / "c.tsv", [9]), tmp_path / "out")
    with pytest.raises(postil.InputError, match=r"only 2 texts.*--shares 80/20"):
        postil.split(write_sized_texts(tmp_path / "c.tsv", [9, 9]), tmp_path / "out")
    with pytest.warns(postil.PostilWarning, match="test part has 50.0% of the tokens, not 20.0%"):
        postil.split(tmp_path / "c.tsv", tmp_path / "out", shares="80/20")


@pytest.mark.parametrize("shares", ["80/10/20", "100/0/0", "110/-10", "nan/1", "", "25,25,25,25"])
def test_split_rejects_invalid_shares(tmp_path, corpus, shares):
    with pytest.raises(postil.UsageError, match="add up to 100"):
        postil.split(corpus, tmp_path / "out", shares=shares)


def test_split_command_applies_input_options_and_writes_summary(run_postil, tmp_path):
    rows = "".join(f"wîp{index}\tt{index}\n" for index in range(25))
    (tmp_path / "c.tsv").write_bytes(rows.encode("cp1252"))
    result = run_postil(
        *("split", tmp_path / "c.tsv", "-o", tmp_path / "out", "--shares", "creten", "--json"),
        *("--columns", "form,text_id", "--encoding", "cp1252"),
        without=["torch", "onnxruntime"],
    )
    summary = json.loads(result.stdout)
    assert [part["tokens"] for part in summary["parts"].values()] == [18, 2, 5]
    assert summary == json.loads((tmp_path / "out" / "split.json").read_text())
    assert (tmp_path / "out" / "dev" / "c.tsv").read_bytes().count("wîp".encode("cp1252")) == 2
