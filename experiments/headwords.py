"""Learn how Lexer spells ReM's lemmas, and measure how many headwords his dictionary has.

A lemma's headword is always a spelling variant of it, or its normalised citation form in the
training part. The citation form also decides between variants that the dictionary has.
"""

import gzip
import re
from collections import Counter, defaultdict
from itertools import product

from context import ExperimentContext, print_table, run_experiments
from rapidfuzz.distance import Indel

import postil
from postil.formats import list_input_files
from postil.headwords import find_dictionary, lexer

CONTENT_POS = re.compile("NA|ADJ|VV")
APOCOPATED = re.compile(r"[b-df-hj-np-tvwz]+[aiouë][lr]\(e\)")
"""After a short vowel and a liquid, Lexer's main entry has no final e: `vil`, `dar`."""
MAX_SUBSTITUTIONS = 2
MIN_CITATION_SIMILARITY = 0.7
# (pattern, replacement) within one word. None adds or removes a suffix, or changes a stem vowel's
# quality, except for the umlaut of u, which Upper German lacks before these consonants.
VARIANTS = [
    (r"(?<=\w{3})e(?=c|ge|gu|gæ|sch$|nc$)", "i"),
    (r"(?<=\w{3})i(?=c|ge|gu|gæ|sch$|n$|nc$)", "e"),
    ("cheit$", "keit"),
    ("nd", "nt"),
    ("(?<=[nl])t(?=[eiu])", "d"),
    ("(?<=l)d", "t"),
    ("ph", "pf"),
    ("nf", "mf"),
    ("^c", "k"),
    ("^k", "c"),
    ("^f", "v"),
    ("^v", "f"),
    ("^ent(?=v)v", "enph"),
    ("^ent", "en"),
    ("^ane", "an"),
    ("^abe", "ap"),
    ("^mit", "mite"),
    ("^vor", "vore"),
    ("ü(?=ck|gg|tz|ph|[nlm][^aeiouæ])", "u"),
    ("u(?=ck|gg|tz|ph|[nlm][^aeiouæ])(?!nge$)", "ü"),
    ("gg", "ck"),
    ("ære$", "er"),
    (r"(?<=\w{3})er$", "ære"),
    ("ærinne$", "erinne"),
    ("inne$", "în"),
    ("lich(?=e?$)", "lîch"),
    ("lîch", "lich"),
    ("öu", "ou"),
    ("îg", "î"),
    (r"(?<=e[lr])n$", "en"),
    (r"(?<=\we[lr])en$", "n"),
]


def fold_headword(headword):
    return headword.replace("-", "").replace("ë", "e").replace("ʒ", "z")


def read_headwords(context):
    """Return Lexer's headwords without hyphens and with `z`, by their folded spelling."""
    with gzip.open(
        context.corpora_directory / "lexer/headwords.tsv.gz", "rt", encoding="utf-8"
    ) as file:
        headwords = [line.rstrip("\n").split("\t")[1] for line in file][1:]
    whole_words = (headword for headword in headwords if headword == headword.strip("-"))
    return {fold_headword(h): h.replace("-", "").replace("ʒ", "z") for h in whole_words}


def iter_tokens(context, split):
    for path in list_input_files(context.get_split_paths("rem", split)):
        for sentence in postil.read(path).stream():
            yield from sentence


def expand_brackets(lemma):
    """Return the folded spellings of `lemma` with and without each of its optional letters."""
    segments = re.split(r"\((.*?)\)", lemma)
    choices = product(*(["", s] if index % 2 else [s] for index, s in enumerate(segments)))
    return [fold_headword(lexer.apply_rules("".join(choice))) for choice in choices]


def iter_variants(lemma):
    """Yield folded spellings of `lemma`, by increasing number of substitutions."""
    level = expand_brackets(lemma)
    for _ in range(MAX_SUBSTITUTIONS + 1):
        yield from level
        level = dict.fromkeys(
            text[: span.start()] + replacement + text[span.end() :]
            for text in level
            for pattern, replacement in VARIANTS
            for span in re.finditer(pattern, text)
        )


def is_citation_form(token):
    morph = token.morph or ""
    is_nominative = token.pos == "NA" and "Nom.Sg" in morph
    return is_nominative or token.pos == "VVINF" or (token.pos == "ADJD" and "Pos" in morph)


def fit_exceptions(context: ExperimentContext) -> None:
    headwords, lemmas, citation_forms = read_headwords(context), set(), defaultdict(Counter)
    for token in iter_tokens(context, "train"):
        lemmas.update(lexer.order_members(p.lemma, p.pos) for p in token.analyses if p.lemma)
        if len(token.analyses) == 1 and token.norm and token.lemma and is_citation_form(token):
            citation_forms[token.lemma][fold_headword(token.norm)] += 1
    lemmas |= set(postil.load("gmh").annotator.lexicon.lemmas)
    lemmas = {lemma for lemma in lemmas if re.fullmatch(r"[^\W\d][\w(). -]*", lemma)}
    words = {word for lemma in lemmas for word in lemma.split()}
    defaults = {word: fold_headword(lexer.apply_rules(word)) for word in words}
    taken = set(defaults.values())

    exceptions = {}
    for word, default in defaults.items():
        if APOCOPATED.fullmatch(word):
            continue
        # The spelling that another lemma has by the rules is that of another word.
        variants = [*expand_brackets(word), *(v for v in iter_variants(word) if v not in taken)]
        for form, _ in citation_forms[word].most_common(1):
            similarity = Indel.normalized_similarity(form, default)
            if form in variants:
                variants.insert(0, form)
            elif similarity >= MIN_CITATION_SIMILARITY and form not in taken:
                variants.append(form)
        if (match := next(filter(headwords.__contains__, variants), default)) != default:
            exceptions[word] = headwords[match]
    for lemma in sorted(lemma for lemma in lemmas if lemma.count(" ") == 1):
        particle, verb = lemma.split()
        base = fold_headword(exceptions.get(verb) or defaults[verb])
        default = f"{fold_headword(exceptions.get(particle) or defaults[particle])} {base}"
        prefixes = [*iter_variants(particle)][:3]
        candidates = [f"{prefix}{space}{base}" for space in (" ", "") for prefix in prefixes]
        match = next((c for c in candidates if c in headwords), None)
        if match and default not in headwords:
            exceptions[lemma] = headwords[match]
    rows = (f"{lemma}\t{headword}\n" for lemma, headword in sorted(exceptions.items()))
    lexer.EXCEPTIONS_PATH.write_text("".join(rows), "utf-8")


def print_coverage(context: ExperimentContext, split: str) -> None:
    """Score the tokens whose gold tag is that of a noun, adjective or full verb."""
    headwords, dictionary = read_headwords(context), find_dictionary(["gmh"])
    gold = list(iter_tokens(context, split))
    [path] = context.get_split_paths("rem", split)
    document = postil.load("gmh").annotate(postil.read(path), overwrite=True)
    predicted = [token for sentence in document.stream() for token in sentence]
    indices = [
        i for i, t in enumerate(gold) if len(t.analyses) == 1 and CONTENT_POS.match(t.pos or "")
    ]
    rows = []
    for name, tokens in ("gold", gold), ("predicted", predicted):
        words = [tokens[index].analyses for index in indices]
        columns = [
            ["+".join(part.lemma or "" for part in parts) for parts in words],
            ["+".join(dictionary.get_headword(part) or "" for part in parts) for parts in words],
        ]
        listed = (sum(fold_headword(text) in headwords for text in column) for column in columns)
        rows.append([name, *(100 * count / len(words) for count in listed)])
    print_table(f"In Lexer, percent of {len(indices):,} tokens", [split, "lemma", "headword"], rows)


if __name__ == "__main__":
    run_experiments(
        __doc__,
        {
            "fit": fit_exceptions,
            "dev": lambda context: print_coverage(context, "dev"),
            "test": lambda context: print_coverage(context, "test"),
        },
    )
