"""A pre-publish hook: ask the review desk about a draft, and show the writer what it found.

Call `review_draft` from your CMS, or run this file with the draft's HTML on standard input:

    PCL_URL=http://127.0.0.1:8000 PCL_TOKEN=... python cms_hook.py "The headline" < draft.html

It exits with 1 if there are findings. It needs only the standard library.
"""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def review_draft(title: str, text: str) -> list[str]:
    """Return one note for each finding. The notes quote the draft, so escape them in HTML."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("PCL_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    url = os.environ.get("PCL_URL", "http://127.0.0.1:8000").rstrip("/")
    request = Request(f"{url}/api/check", json.dumps({"title": title, "text": text}).encode(), headers)
    with urlopen(request, timeout=30) as response:
        paragraphs = json.load(response)["paragraphs"]

    notes = []
    for paragraph in paragraphs:
        place = f"{paragraph['kind']} {paragraph['position'] + 1}"
        if paragraph["flagged"]:
            words = " … ".join(paragraph["text"][start:end] for start, end in paragraph["highlights"])
            advice = paragraph["advice"][0]
            notes.append(f'{place}: "{words or paragraph["text"]}". {advice["reason"]} {advice["remedy"]}')
        for finding in paragraph["style"]:
            instead = f" Instead: {finding['suggestion']}" if finding["suggestion"] else ""
            notes.append(f'{place}: "{finding["words"]}". {finding["reason"]}{instead}')
    return notes


def main() -> int:
    try:
        notes = review_draft(" ".join(sys.argv[1:]), sys.stdin.buffer.read().decode(errors="replace"))
    except OSError as error:
        # The check is advice, so a desk that is down must not stop the news.
        cause = error.read().decode(errors="replace") if isinstance(error, HTTPError) else error
        print(f"The draft was not checked: {cause}", file=sys.stderr)
        return 0
    for note in notes:
        print(note)
    return 1 if notes else 0


if __name__ == "__main__":
    sys.exit(main())
