"""The page in Chromium, operated by keyboard."""

import re

import pytest
from playwright.sync_api import expect

import postil

VERSES = ["di <hi>s</hi>alko baret zem dolo."] * 12 + [
    "di kunir gastant ze<lb/> lanto.",
    "dimoro salet zem hu lo.",
    "di rosir funant ze nido.",
]
EDITION = f"""<?xml version="1.0" encoding="UTF-8"?>
<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body>
<!-- The editor's remark. -->
{"".join(f'<p n="{n}">{verse}</p>' for n, verse in enumerate(VERSES))}
</body></text></TEI>
"""
TIMEOUT_MILLISECONDS = 120_000


class Tab:
    def __init__(self, context, address, foreign_urls):
        self.page = page = context.new_page()
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.on("request", lambda r: r.url.startswith(address) or foreign_urls.append(r.url))
        page.goto(address)
        self.current = page.locator(".word[aria-selected=true]")
        self.message = page.locator("#message")
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_selector("body[data-busy=false]")

    def press(self, *keys):
        """Press keys, the last of which leaves no dialog open."""
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def open_dialog(self, key, title):
        self.page.keyboard.press(key)
        expect(self.page.locator("dialog[open] h2")).to_have_text(title)

    def find_word(self, form):
        self.page.keyboard.type(f"/{form}")
        self.press("Enter", "Escape")
        expect(self.current.locator(".form")).to_have_text(form)

    def type_labels(self, *labels):
        for index, label in enumerate(labels):
            if index:
                self.page.keyboard.press("Tab")
            self.page.keyboard.type(label)


@pytest.fixture
def open_tab(page):
    """Return a function that opens a tab. No tab may send a request to another origin."""
    foreign_urls = []
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    yield lambda address: Tab(page.context, address, foreign_urls)
    assert foreign_urls == []


def test_keyboard_review_finetuning_and_export_end_to_end(
    open_tab, start_server, tmp_path, toy_model
):
    (source := tmp_path / "edition.xml").write_text(EDITION, "utf-8")
    process, address = start_server(source, "-m", toy_model)
    tab = open_tab(address)
    page = tab.page

    expect(page.locator("#queue .row").first).to_have_attribute("aria-current", "true")
    tab.press("Enter")
    tab.press("Enter", "z", "z", "y")
    expect(page.locator("#progress")).to_contain_text("1 of 90 reviewed")
    tab.press("z")

    tab.find_word("lanto")
    tab.open_dialog("e", "lanto")
    page.keyboard.type("wip")
    page.keyboard.press("ArrowDown")
    expect(page.locator("input[name=lemma]")).to_have_value(re.compile("^wîp"))
    lemma = page.locator("input[name=lemma]").input_value()
    tab.press("Enter")
    expect(tab.current.locator(".lemma")).to_have_text(lemma)
    offered = page.locator(".choices .lemma").first.text_content()
    tab.press("1")
    expect(tab.current.locator(".lemma")).to_have_text(offered)
    tab.press("Control+z")

    tab.find_word("salko")
    tab.open_dialog("e", "salko")
    tab.type_labels("Selke", "N", "Sg")
    tab.open_dialog("Shift+Enter", "11 similar occurrences of “salko”")
    if not page.locator(".occurrences input").last.is_checked():
        page.keyboard.press("a")
    tab.press("Space", "Enter")
    expect(tab.message).to_have_text("Stored: correct “salko” and 10 similar.")
    unchecked = page.locator(".word:not([data-state=reviewed])", has_text="salko")
    expect(unchecked.locator(".lemma")).not_to_have_text("Selke")

    tab.find_word("dimoro")
    tab.open_dialog("s", "Split the word")
    tab.press("ArrowLeft", "Enter")
    tab.find_word("hu")
    tab.press("j", "Space")
    tab.find_word("ze")
    tab.open_dialog("c", "ze")
    tab.type_labels("der", "ART", "Sg")
    tab.press("Enter")

    tab.find_word("rosir")
    tab.press("ArrowLeft", *["Space"] * 6)
    tab.press("r")
    unchecked.click()
    tab.open_dialog("e", "salko")
    tab.type_labels("Typed")
    expect(tab.message).not_to_contain_text("Fine-tuning on")
    assert "was fine-tuned" in tab.message.text_content()
    tab.press("Enter")  # Fine-tuning has changed the word under the open editor.
    expect(tab.current.locator(".lemma")).to_have_text("Typed")
    tab.press("z")
    expect(unchecked.locator(".lemma")).to_have_text("Selke")

    process.kill()
    expect(page.locator("#offline")).to_be_visible()
    page.close()
    tab = open_tab(start_server(source)[1])
    expect(tab.page.locator("#progress")).to_contain_text("20 of 90 reviewed")
    tab.open_dialog("x", "Export")
    with tab.page.expect_download() as download:
        tab.press("Enter")
    assert download.value.suggested_filename == "edition-reviewed.xml"
    download.value.save_as(result := tmp_path / "result.xml")

    assert re.sub(r"</?(w|pc)\b[^>]*>", "", result.read_text("utf-8")) == EDITION
    tokens = [token for sentence in postil.read(result) for token in sentence]
    assert [(t.form, t.lemma) for t in tokens if t.label_source == "reviewed"][:14] == [
        *[("salko", "Selke")] * 11,
        ("ze", "ze+der"),
        ("lanto", lemma),
        ("hulo", "hulo"),
    ]
    assert [t.form for t in tokens if (t.lemma, t.label_source) == ("Selke", "predicted")] == [
        "salko"
    ]
    assert "di moro salet zem hulo" in " ".join(token.form for token in tokens)


def test_markup_stays_text_and_second_tab_overwrites_nothing(open_tab, serve_in_thread, tmp_path):
    markup = "<img/src=x/onerror=alert(1)>"
    (source := tmp_path / "a.tokens").write_text(f"di\n{markup}\nbaret\n", "utf-8")
    address = serve_in_thread(source)
    first, other = open_tab(address), open_tab(address)
    for tab in (first, other):
        tab.find_word(markup)
        tab.open_dialog("e", markup)
    first.type_labels(markup)
    first.press("Enter")
    other.type_labels("later")
    other.page.keyboard.press("Enter")
    expect(other.page.locator("dialog [role=alert]")).to_contain_text(f"meanwhile, to {markup}")
    expect(other.page.locator("input[name=lemma]")).to_have_value("later")
    other.press("Tab", "Escape")
    expect(other.current.locator(".lemma")).to_have_text(markup)
    expect(other.page.locator("img")).to_have_count(0)

    first.press("ArrowRight", "Space")
    expect(other.page.locator("#progress")).to_contain_text("2 of 3 reviewed")
    source.write_text("di\nbaret\n", "utf-8")
    first.page.get_by_role("button", name="Read it again").click()
    expect(first.page.locator("#warnings")).to_contain_text("no longer has 1 word")
    expect(other.page.locator("#progress")).to_contain_text("1 of 2 reviewed")


def write_texts(directory, **contents):
    directory.mkdir(exist_ok=True)
    for name, content in contents.items():
        (directory / name.replace("_", ".")).write_text(content, "utf-8")
    return directory


def test_find_box_reaches_every_hit_and_runs_no_command(open_tab, serve_in_thread, tmp_path):
    texts = write_texts(tmp_path / "texts", a_txt="di wîpo baret.\n" * 110, b_txt="di Wipo dolet.")
    tab = open_tab(serve_in_thread(texts))
    page, position = tab.page, tab.page.locator("#hit-position")
    tab.press("Enter", "/", "q", "Enter")
    expect(tab.message).to_contain_text("no word “q”")
    tab.press("z", "Backspace", *"wipo", "Enter", "Enter", "Enter")
    expect(position).to_have_text("3 of 111")
    expect(page.locator("#query")).to_be_focused()
    page.get_by_role("button", name="Previous hit").click()
    tab.press("Shift+Enter", "Shift+Enter")
    expect(position).to_have_text("111 of 111")
    expect(page.locator("#files option:checked")).to_have_text("b.txt")

    tab.press("Enter", "Escape")
    position.click()
    page.get_by_role("button", name="Show more").click()
    page.locator("dialog .row", has_text="b.txt").click()
    expect(tab.current.locator(".form")).to_have_text("Wipo")
    expect(page.locator("#progress")).to_contain_text("1 of 444 reviewed")


def test_double_clicks_act_once_and_early_typing_is_kept(open_tab, serve_in_thread, tmp_path):
    texts = write_texts(tmp_path / "texts", a_txt="di salko baret zem dolo.\ndi kuno baret.")
    tab = open_tab(serve_in_thread(texts))
    page, progress = tab.page, tab.page.locator("#progress")

    def click_twice(locator):
        """Make a double click whose second click comes after the page has been redrawn."""
        locator.hover()
        for click_count in (1, 2):
            page.mouse.down(click_count=click_count)
            page.mouse.up(click_count=click_count)
            tab.wait_until_idle()

    def press_before_response(*keys):
        routes = []
        page.route("**/api/decide?*", lambda route: routes.append(route), times=1)
        for key in keys:
            page.keyboard.press(key)
        while not routes:
            page.evaluate("0")
        routes[0].continue_()
        tab.wait_until_idle()

    tab.find_word("salko")
    press_before_response("Space", "e", *"zy", "Tab", "N", "Tab", *"sg", "Enter")
    expect(tab.current.locator(".lemma")).to_have_text("zy")
    expect(tab.message).to_contain_text("sg is not in the model's tagset. Did you mean Sg?")
    expect(page.locator("#inspector .notice")).to_contain_text("Did you mean Sg?")

    page.locator(".word", has_text="baret").last.click()
    tab.wait_until_idle()
    click_twice(page.locator(".choices .row").first)
    expect(tab.current.locator(".lemma")).to_have_text("zy")
    click_twice(page.get_by_role("button", name="Undo"))
    expect(progress).to_contain_text("2 of 10")
    click_twice(page.get_by_role("button", name="Accept"))
    expect(progress).to_contain_text("3 of 10")
    press_before_response("Enter", "Enter")
    expect(progress).to_contain_text("4 of 10")


@pytest.mark.filterwarnings("ignore::postil.PostilWarning")
def test_notices_resolve_conflict_remove_text_and_name_language(
    open_tab, serve_in_thread, tmp_path
):
    table = "form\tlemma\ndi\t_\nbaro\t_\nbaret\t_\n"
    english = "when that april with his showers sweet the drought of march has pierced through. "
    texts = write_texts(tmp_path / "texts", a_tsv=table, b_txt=english * 3)
    tab = open_tab(serve_in_thread(texts))
    page, warnings = tab.page, tab.page.locator("#warnings")
    expect(warnings).to_contain_text("b.txt: The model")
    tab.find_word("baro")
    tab.press("Space")
    write_texts(texts, a_tsv=table.replace("baro\t_", "baro\tBär"))
    (texts / "b.txt").unlink()
    page.get_by_role("button", name="Read it again").click()
    page.get_by_role("button", name="Resolve the conflict").click()
    page.locator(".choices .row", has_text="source").click()
    expect(tab.current.locator(".lemma")).to_have_text("Bär")
    page.get_by_role("button", name="Remove it").click()
    page.locator("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator("#progress")).to_contain_text("1 of 3 reviewed")
    expect(warnings).to_be_empty()
