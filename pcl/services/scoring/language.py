"""Which stored paragraphs belong to an article in another language."""

from collections.abc import Iterable

from pcl.db import news
from pcl.services.workspace import Workspace
from pcl.text.language import foreign_reason


def foreign_paragraphs(workspace: Workspace, paragraph_ids: Iterable[int]) -> dict[int, str]:
    """The reason not to score each such paragraph, among a page of ids.

    The article is judged as a whole, so its short lines go with the rest and a quotation decides nothing.
    """
    with workspace.db.read() as connection:
        articles = news.article_ids(connection, list(paragraph_ids))
        openings = news.openings(connection, list(set(articles.values())))
    reasons = {article: foreign_reason(text) for article, text in openings.items()}
    return {paragraph: why for paragraph, article in articles.items() if (why := reasons.get(article))}
