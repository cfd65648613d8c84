import pytest

import postil

EDITION = """\
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/><text><body>
<l n="10"><w lemma="ze+dër" pos="APPR+DDART" msd="--+Fem.Dat.Sg">Zer</w>
  <w lemma="vrouwe" pos="NA" msd="Dat.Sg">vrouwen</w></l>
<l><w lemma="sprëchen" pos="VVFIN" msd="Ind.Past.Sg.3">sprach</w>
  <w lemma="dër" pos="DDART" msd="Masc.Nom.Sg">der</w>
  <w lemma="künic" pos="NA" msd="Nom.Sg" cert="0.3000">künec</w><pc lemma="." pos="$_">.</pc></l>
<l><w lemma="vrouwe" pos="NA" msd="Dat.Pl" lemmaRef="https://example.org/vrouwe">vrouwen</w>
  <w lemma="sprëchen" pos="VVINF" msd="--" cert="0.5000">sprechen</w></l>
</body></text></TEI>
"""


@pytest.fixture
def edition_path(tmp_path):
    (path := tmp_path / "edition.xml").write_text(EDITION, "utf-8")
    return path


@pytest.fixture
def edition_index(edition_path):
    return postil.index(edition_path)


@pytest.fixture
def write_table(tmp_path):
    """Return a function that writes a tsv file from rows with `|` between their cells."""

    def write_rows(*rows, name="text.tsv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text("".join(row.replace("|", "\t") + "\n" for row in rows), "utf-8")
        return path

    return write_rows
