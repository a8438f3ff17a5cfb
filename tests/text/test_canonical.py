import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcl.records.tags import Tag
from pcl.text.canonical import canonical
from pcl.text.communities import find_communities
from pcl.text.words import fingerprint


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("We're, here.", ["We 're , here .", "We’re,\u00a0here.", " We're,\n  he\u00adre.\u200b"]),
        (
            '"I can\'t," she said.',
            ['" I ca n\'t , " she said .', "“I can’t,” she said.", "``I can't,'' she said."],
        ),
        ("Aid - or not - came", ["Aid—or not—came", "Aid -- or not -- came", "Aid – or not – came"]),
        ("It cost $1,000 (5%)...", ["It cost $ 1,000 ( 5 % ) …", "It cost $1,000 ( 5% ) ..."]),
        ("the rebels' plan", ["the rebels ' plan", "the rebels’ plan"]),
        ("a 'safe' place", ["a ' safe ' place", "a ‘safe’ place"]),
        ("S&P can not find a café", ["S&amp;P cannot ﬁnd a cafe\u0301", "S&P can not <h> find a café"]),
        ("well-known in 1990-95", ["well‑known in 1990–95"]),
    ],
)
def test_typography_makes_no_difference(expected, spellings):
    assert {canonical(text).text for text in [expected, *spellings]} == {expected}


@given(st.lists(st.sampled_from(["poor", "we're", "don't", "it's", *',.?()":', "U.S", "1,000"]), max_size=12))
def test_corpus_spacing_and_curly_quotes_give_the_same_form(words):
    text = canonical(" ".join(words)).text
    spaced = " ".join(words).replace("n't", " n't").replace("'re", " 're").replace("'s", " 's")
    curly = text.replace("'", "’").replace('"', "”").replace(" ", "\u00a0")
    assert canonical(spaced).text == canonical(curly).text == text


@given(st.text())
def test_every_character_points_into_the_original_in_order(text):
    form = canonical(text)
    assert len(form.text) == len(form.starts) == len(form.ends)
    assert form.starts == sorted(form.starts)
    assert form.ends == sorted(form.ends)
    assert all(0 <= offset <= len(text) for offset in form.starts + form.ends)


def test_tags_go_to_the_original_and_back():
    text = "😀 “ Zoe\u0308 ”  said , hello"
    form = canonical(text)
    tag = Tag(form.text.index("Zoë"), form.text.index("Zoë") + 3, "S-PER")
    start, end, _ = stored = form.to_original(tag)
    assert text[start:end] == "Zoe\u0308"
    assert form.from_original(stored) == tag


def test_copies_share_a_fingerprint():
    assert fingerprint("We 're HERE , now .") == fingerprint("we’re here now") != fingerprint("we're here")


def test_communities_are_found_by_whole_words():
    assert find_communities("Immigrants, a woman and Poor\u00a0Families in need") == [
        "immigrant",
        "in-need",
        "poor-families",
        "women",
    ]
    assert find_communities("An invulnerable emigrant in needless haste") == []
