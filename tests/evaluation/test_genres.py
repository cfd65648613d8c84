import pytest

import postil


@pytest.fixture
def gold(write_table, tmp_path):
    write_table("gold/law/Köln.tsv", "a X", "form pos")
    write_table("gold/law/trier.tsv", "a X\nb X", "form pos")
    rows = '<text id="M1">\n' + "a X\n" * 4 + '</text>\n<text id="M2">\n' + "a X\n" * 8 + "</text>"
    write_table("gold/verse/trier.tsv", rows, "form pos")
    return tmp_path / "gold"


def get_sizes(rows):
    return {name: row["tag"].tokens for name, row in rows.items()}


def get_genre_sizes(gold, table):
    return get_sizes(postil.evaluate([gold], gold, genres=table).by_genre)


def test_texts_are_ids_or_files_and_directories_are_genres(gold):
    evaluation = postil.evaluate([gold], gold)
    assert get_sizes(evaluation.by_text) == {
        "law/Köln.tsv": 1,
        "law/trier.tsv": 2,
        "M1": 4,
        "M2": 8,
    }
    assert get_sizes(evaluation.by_genre) == {"verse": 12, "law": 3}


def test_same_id_in_two_files_gives_two_texts(write_table):
    files = [
        write_table(name, '<text id="1">\na X\n</text>', "form pos") for name in ("a.tsv", "b.tsv")
    ]
    assert list(postil.evaluate(files, files).by_text) == ["a.tsv: 1", "b.tsv: 1"]


def test_most_specific_name_selects_genre(gold):
    table = {"law": "directory", "köln": "stem", "M1": "id", "verse/trier.tsv": "path"}
    assert get_genre_sizes(gold, table) == {"stem": 1, "directory": 2, "id": 4, "path": 8}


def test_genre_pattern_matches_texts_and_warns_of_unmatched(gold):
    with pytest.warns(postil.PostilWarning, match=r"law/Köln.tsv, law/trier.tsv\."):
        assert get_genre_sizes(gold, {"M*": "epic"}) == {"epic": 12, "(no genre)": 3}


@pytest.mark.parametrize(
    "content",
    [
        b"law\tofficial\nM1\tepic, courtly\nM2\tepic, courtly\n",
        b'\xef\xbb\xbftext,genre\r\nLAW,official\r\n\r\nm1,"epic, courtly"\r\nM2, "epic, courtly"',
        b"Our texts, by genre;;\n;;\nGenre;Date;Text\nofficial;1290;law\nepic, courtly;;M*\n",
        b"law/ \t official\r\nverse\tepic, courtly\t\r\n",
    ],
)
def test_read_genres_accepts_spreadsheet_exports(gold, tmp_path, content):
    (path := tmp_path / "genres.csv").write_bytes(content)
    assert get_genre_sizes(gold, path) == {"epic, courtly": 12, "official": 3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("M1,epic\nm1,song\n", r"genres.csv:2: 'm1' has two genres"),
        ("M1\nM2\n", "No row has both"),
    ],
)
def test_read_genres_rejects_invalid_table(gold, tmp_path, content, message):
    (path := tmp_path / "genres.csv").write_text(content)
    with pytest.raises(postil.InputError, match=message):
        get_genre_sizes(gold, path)
