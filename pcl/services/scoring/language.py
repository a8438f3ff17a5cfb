"""Find the stored paragraphs whose article is not in English."""

from collections.abc import Iterable

from pcl.db import news
from pcl.services.workspace import Workspace
from pcl.text.language import check_language


def find_foreign_paragraphs(workspace: Workspace, paragraph_ids: Iterable[int]) -> dict[int, str]:
    """Return, by paragraph id, why each paragraph of a non-English article can't be scored.

    The language is detected per article, so that a short line or a foreign quotation is not judged in
    isolation.
    """
    with workspace.db.read() as connection:
        articles = news.find_article_ids(connection, list(paragraph_ids))
        openings = news.load_openings(connection, list(set(articles.values())))
    reasons = {article: check_language(text) for article, text in openings.items()}
    return {paragraph: why for paragraph, article in articles.items() if (why := reasons.get(article))}
