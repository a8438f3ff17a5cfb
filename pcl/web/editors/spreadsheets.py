"""Lay out the desk's Excel and CSV downloads: in its own words, with the columns that editors read first."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any

from pcl.services.review.paragraphs import Row, parse_score, split_names
from pcl.text.communities import Communities
from pcl.web import wording

Layout = dict[str, Callable[[Row], Any]]  # each column's heading, and what gives its value

_STATES = {"stands": "Stands", "noted": "Logged only", "withdrawn": "Undone"}
_PLACES = {
    "queue": "Queue",
    "audit": "Blind check",
    "second": "Blind second review",
    "list": "Paragraph's page",
    "api": "API",
    "erase": "pcl erase",
}


def apply_layout(layout: Layout, rows: Iterable[Row]) -> Iterator[Row]:
    return ({heading: get_value(row) for heading, get_value in layout.items()} for row in rows)


def lay_out_flags(communities: Communities) -> Layout:
    def name_communities(row: Row) -> str:
        return ", ".join(map(communities.get_name, split_names(row["communities"])))

    return {
        "Text": itemgetter("text"),
        "Highlighted words": lambda row: " | ".join(row["text"][a:b] for a, b in parse_score(row).highlights),
        "Status": lambda row: row["review_status"].capitalize(),
        "Note": itemgetter("note"),
        "Moderator's categories": lambda row: _name_categories(row["chosen_categories"]),
        "Model's categories": lambda row: _name_categories(row["categories"]),
        **_ARTICLE,
        "Published (UTC)": itemgetter("published_at"),
        "Communities": name_communities,
        "Moderator": itemgetter("moderator"),
        **_SCORE,
        "In a quotation": lambda row: _say_whether(row["quoted"]),
        "Why not scored": lambda row: (
            row["not_scored_reason"] if row["scored_at"] else "it waits for the next run"
        ),
        **_IDS,
        "Your ID": itemgetter("row_id"),
    }


def _name_categories(joined: str | None) -> str:
    if joined == "":
        return wording.NO_CATEGORY
    return ", ".join(wording.CATEGORIES[name].title for name in split_names(joined))


def _say_whether(value: bool | None) -> str | None:
    return None if value is None else "Yes" if value else "No"


def _round(value: float | None) -> float | None:
    return None if value is None else round(value, 3)


_ARTICLE: Layout = {
    "Headline": itemgetter("title"),
    "Kind": lambda row: wording.KINDS.get(row["kind"]),
    "Source": itemgetter("source"),
    "Section": itemgetter("section"),
    "Author": itemgetter("author"),
    "URL": itemgetter("url"),
}
_SCORE: Layout = {
    "Flagged": lambda row: _say_whether(row["flagged"]),
    "Probability": lambda row: _round(row["probability"]),
    "Uncertainty": lambda row: _round(row["uncertainty"]),
    "Threshold": lambda row: _round(row["threshold"]),
    "Model version": itemgetter("model_version"),
}
_IDS: Layout = {"Paragraph ID": itemgetter("paragraph_id"), "Article ID": itemgetter("article_id")}

DECISIONS: Layout = {
    "Text": itemgetter("text"),
    "Decision": lambda row: row["verdict"].capitalize(),
    "State": lambda row: _STATES[row["state"]],
    "Note": itemgetter("note"),
    "Moderator's categories": lambda row: _name_categories(row["categories"]),
    "Moderator": itemgetter("moderator"),
    "Decided (UTC)": itemgetter("decided_at"),
    **_ARTICLE,
    "Decided in": lambda row: _PLACES[row["via"]],
    **_SCORE,
    "Decision ID": itemgetter("decision_id"),
    "Overrules decision": lambda row: row["follows"] if row["overrules"] else None,
    "Undoes decision": itemgetter("undoes"),
    **_IDS,
}
AUDIT: Layout = {
    "Text": itemgetter("text"),
    "Status": lambda row: row["review_status"].capitalize(),
    "Decided in": lambda row: _PLACES.get(row["via"]),
    "Flagged": lambda row: _say_whether(row["flagged"]),
    "Weight": itemgetter("weight"),
    "Sampling probability": itemgetter("sampling_probability"),
    "Stratum": itemgetter("stratum"),
    "Probability": lambda row: _round(row["probability"]),
    "Model version": itemgetter("model_version"),
    "Drawn (UTC)": itemgetter("drawn_at"),
    "Draw ID": itemgetter("draw_id"),
    **_IDS,
}
