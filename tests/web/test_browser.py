from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from pcl.db import tags
from pcl.records.tags import Tag
from pcl.services.review.accounts import add_account
from pcl.services.review.decisions import list_decisions
from pcl.text.words import digest
from tests.newsroom import deliver, flags, has_labels, judge, rescore, scored, sentence, statuses, take

expect.set_options(timeout=30_000)


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_review_by_keyboard_alone(newsroom, serve, page):
    ids = flags(newsroom, 5)
    rescore(newsroom, {each: scored(0.9, uncertainty=0.4, categories=("metaphor",)) for each in ids[:2]})
    page.goto(f"{serve().base_url}/?order=oldest")
    expect(page.get_by_text("5 waiting")).to_be_visible()
    for key in "56n":
        page.keyboard.press(key)
    page.keyboard.type("cruel, sad")
    page.keyboard.press("Enter")
    for number, key in enumerate("ccdus"):
        expect(page.locator("#paragraph")).to_have_text(sentence(number))
        press(page, key)
    expect(page.get_by_text("1 skipped by you")).to_be_visible()
    press(page, "b")
    expect(page.locator("#paragraph")).to_have_text(sentence(4))
    assert page.url.endswith("/?order=oldest")
    assert [(row["verdict"], row["categories"], row["note"]) for row in list_decisions(newsroom)] == [
        ("confirmed", "compassion", "cruel, sad"),
        ("confirmed", None, None),
        ("dismissed", None, None),
        ("unsure", None, None),
        ("skipped", None, None),
    ]


def test_undo_walks_back_and_a_held_key_decides_once(newsroom, serve, page):
    flags(newsroom, 3)
    page.goto(str(serve().base_url))
    with page.expect_navigation():
        page.keyboard.down("c")
    page.keyboard.down("c")
    page.keyboard.up("c")
    for key in ("Control+c", "?", "c", "?"):  # copying, and reading the list of keys
        page.keyboard.press(key)
    press(page, "d")
    assert list(statuses(newsroom).values()) == ["confirmed", "dismissed", "unreviewed"]
    for number in (1, 0):
        press(page, "z")
        expect(page.locator("#paragraph")).to_have_text(sentence(number))
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    assert not has_labels(newsroom)


def test_highlights_land_after_an_emoji_and_markup_stays_text(newsroom, serve, page):
    markup = '<script>alert(1)</script><img src=x onerror="alert(2)"> & <b>bold</b>'
    text = f"Volunteers 👩‍👩‍👧 at the cafe\u0301 🙏 fed these poor souls. {markup}"
    spans = {
        words: (text.index(words), text.index(words) + len(words)) for words in ("poor souls", "<b>bold")
    }
    article = {"url": "javascript:alert(3)", "title": markup, "source": markup}
    ids = deliver(newsroom, [{"text": "Placeholder for the start."}])
    with newsroom.db.write() as connection:  # ingest would tidy the markup away
        connection.exec_driver_sql("UPDATE paragraphs SET text = ?, digest = ?", (text, digest(text)))
        connection.exec_driver_sql("UPDATE articles SET url = ?, title = ?, source = ?", (*article.values(),))
        tags.store_tags(connection, "entities", "t", {digest(text): [Tag(*spans["<b>bold"], "S-ORG")]})
        tags.store_tags(connection, "sentiment", "t", {digest(text): [Tag(*spans["poor souls"], "NEG")]})
    rescore(newsroom, dict.fromkeys(ids.values(), scored(0.8, highlights=tuple(spans.values()))))

    url = serve().base_url
    page.goto(str(url))
    assert page.locator("#paragraph").text_content() == text
    assert page.locator("mark").all_text_contents() == list(spans)
    page.keyboard.press("e")
    expect(page.locator(".tags dd")).to_have_text(["<b>bold", "poor souls"])
    page.locator("textarea").fill(markup)
    with page.expect_navigation():
        page.get_by_role("button", name="Confirm").click()
    for path in (
        "/",
        "/flags",
        "/paragraphs/1",
        "/overview",
        "/articles",
        "/articles/1",
        "/articles/1/writer",
    ):
        page.goto(f"{url}{path}")
        expect(page.locator("main")).to_contain_text("<script>alert(1)")
        assert page.locator("main :is(script, img, [href^=javascript])").count() == 0


def test_every_page_passes_axe_and_fits_a_phone(newsroom, serve, page):
    ids = flags(newsroom, 4)
    long = {
        "text": f"The homeless shelter gave its address as {'long' * 60} on Monday.",
        "source": "Post " * 30,
    }
    deliver(newsroom, [long | {"score": scored(0.9, uncertainty=0.4, categories=("metaphor",), quoted=True)}])
    judge(newsroom, "ben", ids[0], "confirmed", second_share=1, note="Pity.", categories=["compassion"])
    assert take(newsroom, "cy", second_share=0.5) == ids[0]
    judge(newsroom, "cy", ids[0], "dismissed")
    judge(newsroom, "ana", ids[1], "unsure")
    judge(newsroom, "ana", ids[0], "dismissed")
    url, axe, found = serve().base_url, Axe(), []
    paths = "/ /?blind=true /?source=none /flags /paragraphs/1 /overview /check /docs /sign-in /nothing"
    paths += " /articles /articles/1 /articles/1/writer /paragraphs/1?ask=4"
    for path in paths.split():
        page.goto(f"{url}{path}")
        for width, scheme in ((1280, "light"), (360, "dark")):
            page.set_viewport_size({"width": width, "height": 700})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            for each in axe.run(page).response["violations"]:
                found.append((path, width, each["id"], each["impact"], each["nodes"][0]["html"]))
    assert found == []


def test_signing_in_and_reviewing_on_a_phone(newsroom, serve, page):
    [only] = flags(newsroom, 1)
    add_account(newsroom, "Ben", "a long password")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(str(serve().base_url))
    page.get_by_label("Name").fill("ben")
    page.get_by_label("Password").fill("a long password")
    press(page, "Enter")
    for name in ("Confirm", "Dismiss", "Unsure", "Skip"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    expect(page.locator("#paragraph")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_text("The queue is empty")).to_be_visible()
    assert [(row["moderator"], row["paragraph_id"]) for row in list_decisions(newsroom)] == [("ben", only)]
