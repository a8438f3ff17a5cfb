"""Format a score and its reasons as table cells."""

import json

from pcl.cli.output import Row


def format_cells(row: Row) -> dict[str, str]:
    """Return the probability and text cells for a row of the view scored_paragraphs."""
    spread = "" if row["uncertainty"] is None else f" ±{row['uncertainty']:.2f}"
    return {
        "probability": "" if row["probability"] is None else f"{row['probability']:.2f}{spread}",
        "text": "\n".join(filter(None, (_mark_highlights(row), _format_reasons(row)))),
    }


def _mark_highlights(row: Row) -> str:
    text: str = row["text"]
    for start, end in reversed(json.loads(row["highlights"] or "[]")):
        text = f"{text[:start]}⟦{text[start:end]}⟧{text[end:]}"
    return text


def _format_reasons(row: Row) -> str:
    categories = (row["categories"] or "").replace(",", ", ").replace("_", " ")
    reasons = "; ".join(
        filter(None, (categories, row["quoted"] and "in a quotation", row["not_scored_reason"]))
    )
    return reasons and f"→ {reasons}"
