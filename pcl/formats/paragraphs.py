"""Split plain text into paragraphs. Files, table cells and pasted drafts all go by these rules."""

import re

_BLANK_LINE = re.compile(r"\n\s*\n")
_SENTENCE_ENDS = tuple(".!?…\"”’'")
_WIDEST_WRAP = 200  # characters


def split_paragraphs(text: str) -> list[str]:
    """Split text into paragraphs at blank lines, and at line breaks that are not word wrapping."""
    if "\n" not in text:
        return [text] if (text := text.strip()) else []
    parts = [part for block in _BLANK_LINE.split(text) if (part := block.strip())]
    if not any("\n" in part for part in parts):
        return parts
    blocks = [part.split("\n") for part in parts]
    ends = [line.rstrip().endswith(_SENTENCE_ENDS) for lines in blocks for line in lines[:-1]]
    # Wrapped text marks its paragraphs with blank lines, and a line ends a sentence only by chance.
    is_wrapped = len(blocks) > 1 and 2 * sum(ends) <= len(ends)
    return [paragraph for lines in blocks for paragraph in _split_block(lines, is_wrapped)]


def _split_block(lines: list[str], is_wrapped: bool) -> list[str]:
    paragraphs = [[lines[0]]]
    for number in range(1, len(lines)):
        above, line = lines[number - 1].rstrip(), lines[number].lstrip()
        width = max(map(len, lines[max(0, number - 2) : number + 1]))
        had_room = len(above) + len(line.partition(" ")[0]) < 0.7 * width  # as after a headline
        ends_sentence = above.endswith(_SENTENCE_ENDS) and not is_wrapped
        if len(above) > _WIDEST_WRAP or (not line[0].islower() and (had_room or ends_sentence)):
            paragraphs.append([])
        paragraphs[-1].append(lines[number])
    return ["\n".join(paragraph).strip() for paragraph in paragraphs]
