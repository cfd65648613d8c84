import pytest
import toy


@pytest.fixture(scope="session")
def format_table():
    def format_sentences(sentences, header=toy.HEADER):
        blocks = ("".join("\t".join(row) + "\n" for row in sentence) for sentence in sentences)
        return header + "\n".join(blocks)

    return format_sentences
