"""A score and its reasons, as the cells of a table."""

import json

from pcl.cli.output import Row


def cells(row: Row) -> dict[str, str]:
    """`row` has the columns of the view scored_paragraphs."""
    spread = "" if row["uncertainty"] is None else f" ±{row['uncertainty']:.2f}"
    return {
        "probability": "" if row["probability"] is None else f"{row['probability']:.2f}{spread}",
        "text": "\n".join(filter(None, (_marked(row), _why(row)))),
    }


def _marked(row: Row) -> str:
    text: str = row["text"]
    for start, end in reversed(json.loads(row["highlights"] or "[]")):
        text = f"{text[:start]}⟦{text[start:end]}⟧{text[end:]}"
    return text


def _why(row: Row) -> str:
    categories = (row["categories"] or "").replace(",", ", ").replace("_", " ")
    why = "; ".join(filter(None, (categories, row["quoted"] and "in a quotation", row["not_scored_reason"])))
    return why and f"→ {why}"
