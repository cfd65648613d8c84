"""Time a review of some corpora's text, set as one untokenized TEI edition."""

import argparse
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

import postil
from postil.web.review import views

DECISION_COUNT = 100


@contextmanager
def measure_time(name, repeat_count=1):
    start_time = time.process_time()
    yield
    print(f"{name}: {(time.process_time() - start_time) / repeat_count:.3f} s of CPU", flush=True)


def write_edition(path, paragraphs):
    path.write_text(f"<TEI><text><body>{''.join(paragraphs)}</body></text></TEI>", "utf-8")


def accept_next_word(review):
    """Do the server's work for one press of Enter."""
    review.decide(review.queue(1)[0].word.seen)
    word = views.build_word_detail(review, views.build_state(review, 30)["queue"][0]["id"])
    return list(
        map(
            views.serialize_word,
            review.list_words(review.get_file(word["file_id"]), word["page_index"]),
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", metavar="FILE")
    parser.add_argument("--model", "-m", default="middle-high-german")
    args = parser.parse_args()
    paragraphs = [
        f"<p>{escape(' '.join(token.form for token in sentence))}</p>\n"
        for corpus in args.corpora
        for sentence in postil.read(corpus).stream()
    ]
    with tempfile.TemporaryDirectory() as directory:
        write_edition(path := Path(directory, "edition.xml"), paragraphs)
        with measure_time("first start"), postil.open_review(path, args.model) as review:
            size = review.project.path.stat().st_size
            token_count = review.get_progress().unreviewed_count
            print(f"{token_count:,} tokens, a project of {size / 10**6:.0f} MB")
        with measure_time("later start"):
            review = postil.open_review(path)
        with review:
            with measure_time("a decision", DECISION_COUNT):
                for _ in range(DECISION_COUNT):
                    accept_next_word(review)
            with measure_time("export"):
                review.download()
            write_edition(path, paragraphs[1:])
            with measure_time("a changed source"):
                review.reload_sources()
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    main()
