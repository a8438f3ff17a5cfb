"""Extract the visible text from HTML."""

import html
import re
from typing import Any

from pcl.formats import limits
from pcl.formats.paragraphs import split_paragraphs

_BLOCKS = frozenset(
    """address article aside blockquote body caption center dd details div dl dt figcaption figure footer h1
    h2 h3 h4 h5 h6 header hr html li main nav ol p pre section summary table tr ul""".split()
)
_INVISIBLE = frozenset("audio head iframe noscript object script style svg template title video".split())
_INLINE = frozenset(
    """a abbr b br cite code del em font i img ins mark o:p q s small span strike strong sub sup tbody td th
    thead time u wbr""".split()
)
_TAG = re.compile(r"</?([a-z][a-z\d:]{0,11})(?:\s*/?>|\s[^<>=]{1,200}=[^<>]*>)|<!--", re.IGNORECASE)
# An end tag, or a tag that needs none. A lone <video> or <name> is more likely a writer's placeholder.
_SURE_TAG = re.compile(r"</[a-z][a-z\d:]{0,11}>|<(?:p|br|img|li)(?:\s*/?>|\s[^<>=]{1,200}=)", re.IGNORECASE)
_STRAY_BRACKET = re.compile(r"<(?![!?]|/?[a-z][a-z\d:-]*(?:/?>|\s[^<>]*>))", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]\w{1,30});")
CAPTION_CLASS = re.compile(
    r"(?<!has-)(?<!with-)(?<!no-)(?<!wp-)caption(?:[-_]*text)?(?:\s|$)|wp-caption-text", re.I
)
_BREAK = "\0"  # marks a <br>; NUL has already been removed from all input

_Block = tuple[str, bool]  # its text, and whether it is a caption


def is_html(text: str) -> bool:
    """Return whether a draft is HTML, rather than plain text that may have angle brackets."""
    return bool(_SURE_TAG.search(text))


def strip_html(cell: str) -> str:
    """Return a table cell without its HTML. Angle brackets and ampersands that are not markup are kept."""
    if "<" in cell:
        tags = {name.lower() for name in _TAG.findall(cell)}
        if tags & _BLOCKS:
            return "\n\n".join(extract_paragraphs(cell))
        if tags & (_INLINE | _INVISIBLE | {""}):
            text = re.sub(rf"{_BREAK}[^\S\n]*\n?", "\n", "".join(text for text, _ in _extract_blocks(cell)))
            return text.replace("\xa0", " ").strip()
    return _ENTITY.sub(_decode_entity, cell).strip() if "&" in cell else cell


def extract_paragraphs(markup: str) -> list[str]:
    """Split HTML into paragraphs of plain text.

    Paragraphs are separated by block elements. Within one, <br> counts as a line break in plain text does.
    So do the line breaks outside any paragraph element, which is how WordPress stores paragraphs.
    """
    return [text for block, _ in _extract_blocks(markup) for text in _split_block(block)]


def extract_body_and_captions(markup: str) -> tuple[list[str], list[str]]:
    """Split HTML as `extract_paragraphs` does, but return the pictures' captions separately."""
    body: list[str] = []
    captions: list[str] = []
    for block, is_caption in _extract_blocks(markup):
        (captions if is_caption else body).extend(_split_block(block))
    return body, captions


def _split_block(block: str) -> list[str]:
    return split_paragraphs("\n".join(" ".join(line.split()) for line in block.split(_BREAK)))


def _decode_entity(entity: re.Match[str]) -> str:
    found = html.unescape(entity[0])
    return entity[0] if len(found) > 2 else found.replace("\xa0", " ")  # "&notes;" is not "¬es;"


def _extract_blocks(markup: str) -> list[_Block]:
    from lxml import etree

    parser: Any = etree.HTMLParser(target=_BlockCollector(), huge_tree=True, encoding="utf-8")
    source = _STRAY_BRACKET.sub("&lt;", re.sub(r"</?(?:html|body)\b[^<>]*>", "", markup, flags=re.IGNORECASE))
    parser.feed(f"<html><body>{source}".encode())
    blocks: list[_Block] = parser.close()
    return blocks


class _BlockCollector:
    """An lxml parser target that collects the text of each block element without building a tree."""

    def __init__(self) -> None:
        self.open: list[str] = []
        self.pieces: list[str] = []
        self.blocks: list[_Block] = []
        self.caption_depth = 0  # of the open caption element, or 0 if there is none
        self.is_loose = False  # whether the block has text outside any paragraph element

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.open.append(tag)
        limits.check_depth(len(self.open))
        if tag in _BLOCKS:
            self._end_block()
            if tag == "figcaption" or CAPTION_CLASS.search(attributes.get("class", "")):
                self.caption_depth = self.caption_depth or len(self.open)
        elif tag in ("br", "td", "th"):
            self.pieces.append(_BREAK if tag == "br" else " ")

    def end(self, _tag: str) -> None:
        if self.open.pop() in _BLOCKS:
            self._end_block()
        if len(self.open) < self.caption_depth:
            self.caption_depth = 0

    def data(self, text: str) -> None:
        is_code_block = "pre" in self.open and "code" in self.open
        if _INVISIBLE.isdisjoint(self.open) and not is_code_block:
            self.pieces.append(text)
            self.is_loose |= self.open[-1:] in (["body"], ["blockquote"], ["pre"])

    def close(self) -> list[_Block]:
        self._end_block()
        return self.blocks

    def _end_block(self) -> None:
        text = "".join(self.pieces)
        if self.is_loose:
            text = (_BREAK * 2).join(split_paragraphs(text))
        self.blocks.append((text, bool(self.caption_depth)))
        self.pieces, self.is_loose = [], False
