"""Post a message through Apprise, as plain text that can't mention anyone or be read as markup."""

import html
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from apprise import Apprise, NotifyBase, NotifyFormat
from apprise.exception import AppriseException
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.slack import NotifySlack
from apprise.plugins.workflows import NotifyWorkflows

from pcl.records.errors import PclError
from pcl.text.terminal import replace_control_characters

Level = Literal["info", "success", "failure"]

_MAX_CHARACTERS = 3000  # Slack refuses a longer block
# Apprise waits only 4 seconds by default, so a message that is accepted slowly would be posted again.
# A redirect would turn the POST into a GET, and its success would not mean delivery.
_HTTP_OPTIONS = {"cto": 10, "rto": 60, "redirect": False}

# Apprise logs the URL when debugging, and parts of it when it is invalid.
logging.getLogger("apprise").setLevel(logging.WARNING)
logging.getLogger("apprise").propagate = False


class WebhookError(PclError):
    """A message was not delivered."""


class _NotifyTeams(NotifyWorkflows):
    """Posts an Adaptive Card of text runs. Apprise's own card would render Markdown and mentions."""

    notify_format = NotifyFormat.TEXT
    body_maxlen = _MAX_CHARACTERS

    def gen_payload(self, body: str, title: str = "", *_: Any, **__: Any) -> dict[str, Any]:
        # A card reads {{DATE(…)}} as a function even in a text run, so an invisible character splits it.
        lines = body.replace("{{", "{\u2060{").splitlines()
        runs = [{"text": title, "weight": "Bolder"}, *({"text": line} for line in lines)]
        card = {
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return {"type": "message", "attachments": [attachment]}


def post_message(url: str, title: str, lines: Sequence[str], level: Level) -> None:
    """Post to Slack or Teams if `url` is theirs, and otherwise as JSON. Raise WebhookError on failure."""
    body = "\n".join(_shorten(line, _MAX_CHARACTERS // len(lines) - 1) for line in lines)
    notifier = Apprise()
    try:
        notifier.add(_choose_service(url))
    except AppriseException:  # its message quotes the URL
        raise WebhookError("The webhook's URL is incomplete. Copy it again from Slack or Teams.") from None
    with notifier.notify(body, title, level, NotifyFormat.TEXT, log_level=logging.WARNING) as result:
        if not result:
            causes = " ".join(entry.message for entry in result.logs())
            raise WebhookError(causes or "The webhook did not accept the message.")


def _choose_service(url: str) -> NotifyBase:
    if slack := NotifySlack.parse_native_url(url):
        template = Path(__file__).with_name("slack.json")
        return NotifySlack(**slack | _HTTP_OPTIONS | {"template": str(template)})
    if teams := NotifyWorkflows.parse_native_url(url):
        return _NotifyTeams(**teams | _HTTP_OPTIONS)  # type: ignore[no-untyped-call]
    parts = urlsplit(url)
    host = parts.hostname or ""
    return NotifyJSON(
        secure=parts.scheme == "https",
        host=f"[{host}]" if ":" in host else host,
        port=parts.port,
        fullpath=parts.path,
        params=dict(parse_qsl(parts.query)),
        user=parts.username and unquote(parts.username),
        password=parts.password and unquote(parts.password),
        **_HTTP_OPTIONS,
    )


def _shorten(text: str, limit: int) -> str:
    """Return `text` on one line, cut so that it has at most `limit` characters once Slack's are escaped."""
    line, length = replace_control_characters(" ".join(text.split())), 0
    for position, character in enumerate(line):
        length += len(html.escape(character, quote=False))
        if length >= limit:
            return f"{line[:position]}…"
    return line
