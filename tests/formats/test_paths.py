import pytest

from postil.errors import InputError, collect_warnings
from postil.formats import list_input_files


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def list_names(directory):
    with collect_warnings() as messages:
        paths = list_input_files([directory, directory])
    return [path.relative_to(directory).as_posix() for path in paths], messages


def test_list_input_files_reads_texts_and_reports_skipped_names(tmp_path):
    texts = [
        "Citation_of_1402.txt",
        "b.tsv",
        "copying-a-charter.xml",
        "licence_12.txt",
        "sub/a.txt",
    ]
    skipped = [".hidden", "LICENSE-MIT", "README.md", "__old", "licence.txt", "~$b.xlsx"]
    create_files(tmp_path, *texts, ".git/config", "__old/a.txt", ".postil-record.json")
    create_files(tmp_path, *(name for name in skipped if name != "__old"))
    names, [message] = list_names(tmp_path)
    assert sorted(names) == texts
    assert f"Skipped by name: {', '.join(skipped)}." in message


def test_list_input_files_follows_links_once(tmp_path):
    create_files(tmp_path, "corpus/z/a.txt", "elsewhere/b.txt", "unrelated.txt")
    links = {"again": "corpus/z", "linked": "elsewhere", "z/loop": "corpus", "up": "."}
    for name, target in links.items():
        (tmp_path / "corpus" / name).symlink_to(tmp_path / target, target_is_directory=True)
    names, [message] = list_names(tmp_path / "corpus")
    assert names == ["linked/b.txt", "z/a.txt"]
    assert "up: Skipped, since it links to a parent" in message


def test_list_input_files_without_texts_names_skipped_files(tmp_path):
    create_files(tmp_path, *(f"{page:02}.png" for page in range(12)))
    with pytest.raises(InputError, match=r"no texts.*00\.png.*09\.png and 2 more"):
        list_input_files([tmp_path])
