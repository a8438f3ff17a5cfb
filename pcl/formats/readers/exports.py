"""Flatten the nested JSON that Ghost, WordPress and Label Studio write into the rows of a table."""

import logging
from collections import defaultdict
from typing import Any

from pcl.formats.packed import catch_parser_errors
from pcl.records.errors import InputError

log = logging.getLogger(__name__)

Record = dict[str, Any]


def flatten_ghost_export(document: Any) -> list[Record] | None:
    """Return the published posts of a Ghost export, or None if the document is something else."""
    match document:
        case {"db": [{"data": {"posts": list()} as tables}, *_]}:
            pass
        case {"meta": {"exported_on": _}, "data": {"posts": list()} as tables}:
            pass
        case _:
            return None
    with catch_parser_errors("a Ghost export"):
        authors = _join_names(tables, "posts_authors", "users", "author_id")
        tags = _join_names(tables, "posts_tags", "tags", "tag_id")
        captions = {row["post_id"]: row.get("feature_image_caption") for row in tables.get("posts_meta", [])}
        settings = {row["key"]: row.get("value") for row in tables.get("settings", [])}
        posts = [
            {
                "text": post.get("html") or post.get("plaintext"),
                "id": post.get("id"),
                "guid": post.get("uuid"),
                "title": post.get("title"),
                "standfirst": post.get("custom_excerpt"),
                "caption": captions.get(post.get("id")),
                "published_at": post.get("published_at"),
                "source": settings.get("title"),
                "author": authors[post.get("id")],
                "section": [tag for tag in tags[post.get("id")] if not tag.startswith("#")],  # internal tags
            }
            for post in tables["posts"]
            if post.get("status") in ("published", "sent") and post.get("type", "post") == "post"
        ]
    if not posts:
        raise InputError("the Ghost export holds no published post")
    if skipped := len(tables["posts"]) - len(posts):
        log.info("Skipped %d item(s) of the Ghost export that are not published posts.", skipped)
    return posts


def flatten_record(record: Any) -> list[Any]:
    """Return the rows in one entry of a JSON list. Most entries are one row as they are."""
    match record:
        case {"data": dict(data), "annotations": list(annotations)}:  # a Label Studio task
            with catch_parser_errors("a Label Studio export"):
                finished = [each for each in annotations if not each.get("was_cancelled")]
                labels = [
                    [result["value"] for result in each["result"] if "value" in result] for each in finished
                ]
            return [data | {"label": label} for label in labels or [[]]]
        case {"_embedded": dict(embedded)}:  # WordPress's REST API, asked with ?_embed
            terms = embedded.get("wp:term")
            categories = terms[0] if isinstance(terms, list) and terms else None
            return [record | {"author": embedded.get("author"), "section": categories}]
    return [record]


def _join_names(tables: Record, links: str, table: str, key: str) -> dict[Any, list[str]]:
    """Return the names of each post's authors or tags, in the post's own order."""
    names = {row["id"]: row["name"] for row in tables.get(table, []) if row.get("name")}
    by_post = defaultdict(list)
    for link in sorted(tables.get(links, []), key=lambda link: link.get("sort_order", 0)):
        if link[key] in names:
            by_post[link["post_id"]].append(names[link[key]])
    return by_post
