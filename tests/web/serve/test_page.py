import re

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

TEI = "<TEI><text><body><p>Di <hi>funet</hi> zem {}.</p></body></text></TEI>"
DROP_SCRIPT = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) {
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    }
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(autouse=True)
def open_page(page, server_url):
    page.goto(server_url)


def drop_files(page, contents_by_name, encoding="utf-8"):
    files = [[name, list(text.encode(encoding))] for name, text in contents_by_name.items()]
    page.evaluate(DROP_SCRIPT, files)


def submit_text(page, text):
    page.get_by_label("Text to tag").fill(text)
    page.keyboard.press("Control+Enter")


def download_result(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return download.value.path().read_bytes()


def expect_forms(page, forms):
    expect(page.locator(".word .form")).to_have_text(forms.split())


def test_page_tags_pasted_text_and_dropped_file(page, server_url, model, upload_file):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.reload()
    submit_text(page, text := "di baro funet <b>zem</b> &amp; gasto.")
    tokens = model.tag(text)
    expect(page.locator(".word .form")).to_have_text([token.form for token in tokens])
    expect(page.locator(".word .lemma")).to_have_text([token.lemma for token in tokens])
    page.locator(".word").first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#details h2")).to_have_text("baro")

    drop_files(page, {"broken.xml": TEI[:-3]})
    expect(page.locator(".notice.error")).to_contain_text("broken.xml:1")
    expect(page.locator("#result")).to_be_hidden()

    drop_files(page, {"mære.xml": (edition := TEI.format("wîpo"))})
    expect(page.locator("#summary")).to_have_text("5 tokens, tagged by default")
    assert download_result(page) == upload_file("a.xml", edition).content
    assert all(url.removeprefix("blob:").startswith(server_url) for url in urls)


def test_error_names_control_and_options_reset_for_each_input(page):
    drop_files(page, {"old.txt": "di wîpo"}, "cp1252")
    expect(page.locator(".notice.error")).to_contain_text("“Encoding” set to cp1252")
    expect(page.locator(".notice.error")).not_to_contain_text("--")
    page.get_by_label("Encoding").fill("cp1252")
    page.keyboard.press("Enter")
    expect_forms(page, "di wîpo")
    drop_files(page, {"new.txt": "ze wîpir"})
    expect_forms(page, "ze wîpir")

    page.get_by_role("button", name="Remove").click()
    page.get_by_label("Columns").fill("lemma,form")  # Options that precede the input apply to it.
    page.get_by_label(re.compile("^Format")).select_option("tsv")
    submit_text(page, "der\tdi\nbaro\tbarir\n")
    expect_forms(page, "di barir")
    submit_text(page, "di funet")
    expect_forms(page, "di funet")


def test_download_uses_current_text_and_options(page):
    submit_text(page, "di funet")
    expect_forms(page, "di funet")
    page.keyboard.type(" ze lanto")
    assert b"lanto" in download_result(page)
    expect_forms(page, "di funet ze lanto")

    drop_files(page, {"a.tsv": "form\tlemma\nfunet\tmine\n"})
    expect(page.locator(".word .lemma")).to_have_text(["mine"])
    page.get_by_text("Options for files").click()
    page.get_by_label("Replace existing annotation").check()
    assert b"mine" not in download_result(page)


def test_example_does_not_change_model_for_next_text(page):
    page.get_by_role("button", name="Nibelungenlied").click()
    expect(page.locator(".word .form").first).to_have_text("Uns")
    submit_text(page, "di funet")
    expect(page.locator("#summary")).to_have_text("2 tokens, tagged by default")


def test_download_falls_back_to_utf8_and_names_word(page, upload_file):
    table = "form,note\nprince,é\n"
    page.get_by_label("Model").select_option("mine")
    page.get_by_text("Options for files").click()
    page.get_by_label("Encoding").fill("cp1252")
    drop_files(page, {"a.csv": table}, "cp1252")
    expect_forms(page, "prince")
    assert re.search("prince,é,.*prinċe", download_result(page).decode("utf-8-sig"))
    expect(page.locator(".notice")).to_contain_text(re.compile("prinċe.*UTF-8"))
    response = upload_file("a.csv", table.encode("cp1252"), encoding="cp1252", model="mine")
    assert (response.status_code, "prinċe" in response.json()["problem"]) == (400, True)


def test_alternatives_that_differ_only_in_xpos_are_distinguishable(page):
    def add_alternative(route):
        result = route.fetch().json()
        (token,) = result["sentences"][0]["tokens"]
        token |= {"xpos": "Vcjg", "runners_up": [token | {"xpos": "Vppe"}]}
        route.fulfill(json=result)

    page.route("**/api/file", add_alternative)
    page.get_by_label("Model").select_option("mine")
    submit_text(page, "dort")
    expect(page.locator("#details .tag")).to_have_text(["VERB Vcjg", "VERB Vppe"])


def test_edition_is_tagged_with_dropped_dtd_files(page):
    edition = '<!DOCTYPE TEI SYSTEM "../dtd/main.dtd">' + TEI.format("&noun;")
    main_dtd = '<!ENTITY % more SYSTEM "more.ent"> %more;'
    drop_files(page, {"main.dtd": main_dtd, "a.xml": edition, "more.ent": '<!ENTITY noun "baro">'})
    expect_forms(page, "Di funet zem baro .")
    assert b"&noun;</w>" in download_result(page)

    doctype = '<!DOCTYPE TEI [<!ENTITY % all SYSTEM "http://a.invalid/entities.txt"> %all;]>'
    drop_files(page, {"b.xml": doctype + TEI.format("&noun;")})
    expect(page.locator(".notice.error")).to_contain_text(re.compile("entities.txt. Upload that"))
    drop_files(page, {"entities.txt": '<!-- A list -->\n<!ENTITY noun "gasto">'})
    expect_forms(page, "Di funet zem gasto .")

    drop_files(page, {"a.txt": "di", "b.txt": "ze"})
    expect(page.locator(".notice.error")).to_contain_text("one text at a time")


def test_page_downloads_word_index(page):
    submit_text(page, "di gasto dolet.")
    page.get_by_label("Word index as").select_option("tsv")
    with page.expect_download() as download:
        page.get_by_role("button", name="Get index").click()
    assert download.value.suggested_filename == "index.tsv"
    assert "\tdolet\t" in download.value.path().read_text("utf-8")
