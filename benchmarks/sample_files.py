"""The same untagged sentences as a file of each format."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import postil

Sentences = Sequence[postil.Sentence]
Writer = Callable[[Sentences, Path], None]
WORDS_PER_LINE = 8


class SampleFormat(NamedTuple):
    file_name: str
    write: Writer


def make_template_writer(
    word: str,
    sentence: str,
    document: str = "{}",
    line: str = "{}",
    escape_form: Callable[[str], str] = escape,
) -> Writer:
    """Return a writer. Each template takes its content as `{}` and a unique id as `{id}`."""

    def render_sentence(forms: list[str], name: str) -> str:
        words = [word.format(f, id=f"{name}_{n}", n=n) for n, f in enumerate(forms, 1)]
        starts = range(0, len(words), WORDS_PER_LINE)
        lines = (
            line.format("".join(words[s : s + WORDS_PER_LINE]), id=f"{name}l{s}") for s in starts
        )
        return sentence.format("".join(lines), id=name)

    def write(sentences: Sentences, path: Path) -> None:
        forms: Iterable[list[str]] = ([escape_form(token.form) for token in s] for s in sentences)
        body = "".join(render_sentence(row, f"s{index}") for index, row in enumerate(forms))
        path.write_text(document.format(body), "utf-8")

    return write


write_tokens = make_template_writer("{}\n", "{}\n", escape_form=str)


def write_by_conversion(sentences: Sentences, path: Path) -> None:
    write_tokens(sentences, source := path.with_name("source.tokens"))
    postil.read(source).write(path)


def replace_brackets(form: str) -> str:
    return form.translate(str.maketrans("()<> ", "[][]_"))


TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/>
<text xml:lang="gmh"><body>\n{}</body></text></TEI>"""
PAGE = """<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
<Page>\n{}</Page></PcGts>"""
PAGE_LINE = """<TextLine id="{id}"><Coords points="0,0 90,0 90,9 0,9"/>
<TextEquiv><Unicode>{}</Unicode></TextEquiv></TextLine>\n"""
ALTO_WORD = '<String ID="{id}" CONTENT="{}" HPOS="10" VPOS="10" WIDTH="90" HEIGHT="9"/><SP/>\n'
TIGER_SENTENCE = '<s id="{id}"><graph><terminals>\n{}</terminals></graph></s>\n'

_WRITERS: dict[str, tuple[str, Writer]] = {
    "tokens": ("tokens.tokens", write_tokens),
    "text": ("text.txt", make_template_writer("{} ", "{}\n\n", escape_form=str)),
    **{
        name: (f"{name}.{name}", write_by_conversion)
        for name in ("tsv", "csv", "xlsx", "conllu", "jsonl")
    },
    "vertical": ("vertical.vrt", write_by_conversion),
    "tei": ("tei.xml", make_template_writer("{} ", "<p>{}</p>\n", TEI, "<lb/>{}\n")),
    "tei, tokenized": (
        "w.xml",
        make_template_writer('<w xml:id="{id}">{}</w>\n', "<p><s>{}</s></p>\n", TEI),
    ),
    "cora": ("cora.cora.xml", write_by_conversion),
    "folia": ("folia.folia.xml", write_by_conversion),
    "page": (
        "page.xml",
        make_template_writer("{} ", '<TextRegion id="{id}">{}</TextRegion>', PAGE, PAGE_LINE),
    ),
    "alto": (
        "alto.xml",
        make_template_writer(
            ALTO_WORD,
            '<TextBlock ID="{id}">{}</TextBlock>\n',
            "<alto><Layout><Page>\n{}</Page></Layout></alto>",
            '<TextLine ID="{id}">{}</TextLine>\n',
        ),
    ),
    "treebank": (
        "treebank.xml",
        make_template_writer(
            '<word id="{n}" form="{}" head="0" relation="ATR"/>\n',
            '<sentence id="{id}">\n{}</sentence>\n',
            "<treebank>\n{}</treebank>",
        ),
    ),
    "tiger": (
        "tiger.xml",
        make_template_writer(
            '<t id="{id}" word="{}"/>\n', TIGER_SENTENCE, "<corpus><body>{}</body></corpus>"
        ),
    ),
    "penn": (
        "penn.psd",
        make_template_writer("(NA {}) ", "( (IP {}) (ID {id}))\n\n", escape_form=replace_brackets),
    ),
    "conll09": (
        "conll09.conll09",
        make_template_writer("{n}\t{}" + "\t_" * 12 + "\n", "{}\n", escape_form=str),
    ),
    "gysseling": (
        "gysseling.xml",
        make_template_writer(
            "<C 000_WOORD> {} ",
            "<L 1:1> {}\n",
            "<header></header>\n{}",
            escape_form=replace_brackets,
        ),
    ),
}
SAMPLE_FORMATS = {name: SampleFormat(*entry) for name, entry in _WRITERS.items()}
