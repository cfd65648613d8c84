import io
import re

import pytest

import postil

HEADER = (
    "<teiHeader><fileDesc><titleStmt><title>Not read</title></titleStmt>"
    "<publicationStmt><p>Nor this.</p></publicationStmt><sourceDesc><p>Made up.</p></sourceDesc>"
    "</fileDesc>{}</teiHeader>"
)


class TeiHelper:
    """Builds, reads and annotates small editions."""

    def __init__(self, directory, add_labels):
        self._path = directory / "edition.xml"
        self._add_labels = add_labels

    @staticmethod
    def build_edition(body, prolog="", root="", header=""):
        return (
            f'{prolog}<TEI xmlns="http://www.tei-c.org/ns/1.0"{root}>{HEADER.format(header)}'
            f"<text><body>{body}</body></text></TEI>"
        )

    def read(self, source, **options):
        """Read `source`, which is a whole file or the content of `body`."""
        if isinstance(source, str):
            source = (source if "teiHeader" in source else self.build_edition(source)).encode()
        self._path.write_bytes(source)
        return postil.read(self._path, **options)

    def list_sentences(self, source, **options):
        return [" ".join(token.form for token in s) for s in self.read(source, **options)]

    @staticmethod
    def serialize(document, format=None):
        output = io.BytesIO()
        document.write(output, format)
        return output.getvalue()

    def annotate(self, source, languages=(), **options):
        return self.serialize(self._add_labels(self.read(source, **options), languages=languages))

    def annotate_body(self, source, **options):
        """Return the annotated body, with the labels of `add_labels` shortened to the lemma."""
        text = self.annotate(source, **options).decode()
        body = re.search(r"(?s)body>(.*)</(?:\w+:)?body>", text)[1]
        return re.sub(r' lemma="([^"]*)" pos="X" msd="Nom.Sg"', r" \1", body)


@pytest.fixture(scope="module")
def tei(tmp_path_factory, add_labels):
    return TeiHelper(tmp_path_factory.mktemp("tei"), add_labels)
