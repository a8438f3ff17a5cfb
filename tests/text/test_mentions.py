import html
import json

import pytest

from pcl.text.mentions import hash_link, hash_mentions, hash_phrases

URL = "https://www.news.example/a_b/story?id=7"
TEXT = "She can’t pay for the café’s soup & bread, her neighbours told us."


@pytest.mark.parametrize(
    "raw",
    [
        f"7,{URL},more",
        str({"paths": [URL]}),
        f"Could not read {URL}.",
        json.dumps({"url": URL}).replace("/", r"\/"),
        r"| https\://www\.news.example/a\_b/story?id=7 |",
        "see http://NEWS.example/a_b/story/?id=7&utm_medium=x",
        json.dumps(f"Before.\n{TEXT}"),
        f"<p>{html.escape(TEXT).replace('pay', '<em>pay</em>')}</p>",
        TEXT.upper().replace("’", "'"),
    ],
)
def test_a_mention_is_found_however_it_is_written(raw):
    assert {hash_link(URL), *hash_phrases(TEXT)} & set(hash_mentions(raw))


@pytest.mark.parametrize(
    "raw", [f"{URL}0", URL[:-5], f"{URL}#entry-2", "She can't pay for the bus", r"\ud800"]
)
def test_similar_text_is_no_mention(raw):
    assert not {hash_link(URL), *hash_phrases(TEXT)} & set(hash_mentions(raw))
