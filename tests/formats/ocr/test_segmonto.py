import io

import pytest

from postil import formats

LABELS = ["MainZone:column#1", "DropCapitalZone:plain", "InterlinearLine:gloss", "NumberingZone"]
MAIN, DROP_CAPITAL, GLOSS, NUMBERING = LABELS


def build_alto(*regions):
    def describe(label, box):
        names = "HPOS", "VPOS", "WIDTH", "HEIGHT"
        position = "".join(f' {name}="{value}"' for name, value in zip(names, box, strict=False))
        return position + (f' TAGREFS="t{LABELS.index(label)}"' if label else "")

    tags = "".join(f'<OtherTag ID="t{i}" LABEL="{label}"/>' for i, label in enumerate(LABELS))
    blocks = "".join(
        f"<TextBlock{describe(label, box)}>"
        + "".join(
            f'<TextLine{describe(*rest)}><String CONTENT="{text}"/></TextLine>'
            for text, *rest in lines
        )
        + "</TextBlock>"
        for label, box, lines in regions
    )
    return f"<alto><Tags>{tags}</Tags><Layout><Page>{blocks}</Page></Layout></alto>"


def build_page(*regions):
    def describe(label, box):
        x, y, width, height = box or (0, 0, 0, 0)
        coords = f'<Coords points="{x},{y} {x + width},{y + height}"/>' if box else ""
        return (f' custom="structure {{type:{label};}}">' if label else ">") + coords

    blocks = "".join(
        f"<TextRegion{describe(label, box)}"
        + "".join(
            f"<TextLine{describe(*rest)}<TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextLine>"
            for text, *rest in lines
        )
        + "</TextRegion>"
        for label, box, lines in regions
    )
    return f"<PcGts><Page>{blocks}</Page></PcGts>"


def list_sentences(markup):
    document = formats.read(io.BytesIO(markup.encode()))
    return [" ".join(token.form for token in sentence) for sentence in document]


@pytest.fixture(params=[build_alto, build_page])
def build_file(request):
    return request.param


def test_drop_capital_without_coordinates_joins_next_body_line(build_file):
    markup = build_file(
        (DROP_CAPITAL, (), [("S", "", ())]),
        (NUMBERING, (), [("xii", "", ())]),
        (MAIN, (), [("ie sprach.", "", ())]),
    )
    assert list_sentences(markup) == ["xii", "Sie sprach ."]


@pytest.mark.parametrize("step", [1, -1])
def test_drop_capital_with_coordinates_joins_line_beside_it(build_file, step):
    lines = [
        ("Er gie dan.", "", (0, 0, 300, 20)),
        ("ie sprach", "", (50, 30, 250, 20)),
        ("ein wort.", "", (50, 60, 250, 20)),
    ]
    regions = (MAIN, (), lines), (DROP_CAPITAL, (0, 28, 45, 55), [("S", "", (0, 75, 45, 5))])
    assert list_sentences(build_file(*regions[::step])) == ["Er gie dan .", "Sie sprach ein wort ."]


def test_interlinear_gloss_follows_text_as_separate_sentence(build_file):
    lines = [("diu vrou¬", "", ()), ("domina", GLOSS, ()), ("we lachte.", "", ())]
    assert list_sentences(build_file((MAIN, (), lines))) == ["diu vrouwe lachte .", "domina"]


@pytest.mark.parametrize("middle", [1, 2])
def test_alto_word_on_three_lines_is_read_once(middle):
    string = '<String CONTENT="{}" SUBS_TYPE="HypPart{}" SUBS_CONTENT="geselleschaft"/>'.format
    lines = string("ge", 1) + "<HYP/>", string("selle", middle) + "<HYP/>", string("schaft.", 2)
    content = "".join(f"<TextLine>{line}</TextLine>" for line in lines)
    markup = f"<alto><Layout><Page><TextBlock>{content}</TextBlock></Page></Layout></alto>"
    assert list_sentences(markup) == ["geselleschaft ."]
