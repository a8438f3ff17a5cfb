"""Read a home's style.toml, in whichever encoding an editor saved it."""

from functools import lru_cache
from pathlib import Path

from pcl.records.errors import ConfigurationError, InputError
from pcl.text.communities import build_communities
from pcl.text.style.schema import Entries, StyleFile, parse_style

_BLANK_BYTES = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # white space and byte order marks


def read_style(path: Path) -> StyleFile:
    """Return the file as it is now, or raise ConfigurationError. A missing file counts as an empty one."""
    try:
        if path.exists():
            return _read_content(path, path.read_bytes())
    except (OSError, InputError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigurationError(f"{path} can't be read: {cause}.") from error
    if (misnamed := path.with_name(f"{path.name}.txt")).exists():  # Notepad adds this extension
        raise ConfigurationError(f"Rename {misnamed} to {path.name}.")
    return StyleFile(path, "", Entries())


@lru_cache(maxsize=4)
def _read_content(path: Path, content: bytes) -> StyleFile:
    """Parse and validate the file, once for each content that it has."""
    from pcl.formats.decoding import read_text  # chardet is slow to import

    text = read_text(path, errors="replace") if content.strip(_BLANK_BYTES) else ""
    if "\ufffd" in text:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise ConfigurationError(f"{path}, line {line}: a character can't be read. Save the file as UTF-8.")
    style = parse_style(path, text)
    build_communities(style)  # it checks the names against each other
    return style
