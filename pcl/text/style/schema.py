"""Parse and validate the text of a style.toml. Every error names its line."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from pcl.records.errors import ConfigurationError
from pcl.text.style.lines import Location, find_line, find_unclosed_line
from pcl.text.style.patterns import compile_pattern

DEFAULT_FILE = Path(__file__).with_name("default.toml")

_MESSAGES = {
    "missing": "it is missing from this entry",
    "string_too_short": "it is empty",
    "string_type": "it must be text in quotes",
    "tuple_type": 'it must be a list, such as ["one", "two"]',
    "model_type": "it must be an entry under [[terms]] or [[communities]]",
    "bool_parsing": "it must be true or false",
}


def make_id(name: str) -> str:
    """Return a name in lower case, with hyphens between its words: `older-people` for "Older people"."""
    return "-".join(re.findall(r"[^\W_]+", name.lower()))


def _require_word(text: str) -> str:
    if not make_id(text):
        raise ValueError("it has no letters or digits")
    return text


def _refuse_pattern(keyword: str) -> str:
    if re.search(r"[|*?\\()\[\],]", keyword):
        raise ValueError('a keyword is one plain word or phrase. List each form, as in ["child", "children"]')
    return keyword


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Words = Annotated[Text, AfterValidator(_require_word)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Term(_Table):
    pattern: Text
    reason: Text
    suggestion: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    exceptions: tuple[Text, ...] = ()


class CommunityEntry(_Table):
    id: Words | None = None
    name: Words
    keywords: tuple[Annotated[Words, AfterValidator(_refuse_pattern)], ...]


class Entries(_Table):
    defaults: bool = True  # whether the default terms and communities apply too
    allow: tuple[Text, ...] = ()  # exceptions to every term
    terms: tuple[Term, ...] = ()
    communities: tuple[CommunityEntry, ...] = ()


@dataclass(frozen=True)
class StyleFile:
    path: Path
    text: str
    entries: Entries

    def make_error(self, location: Location, message: str) -> ConfigurationError:
        """Return an error that names this file, and the line and the key of a value in it."""
        return _make_error(self.path, self.text, location, message)


@cache
def load_default_style() -> StyleFile:
    text = DEFAULT_FILE.read_text(encoding="utf-8")
    return StyleFile(DEFAULT_FILE, text, Entries.model_validate(tomllib.loads(text)))


def parse_style(path: Path, text: str) -> StyleFile:
    """Parse the text of the file at `path`, or raise ConfigurationError for its first mistake."""
    try:
        style = StyleFile(path, text, Entries.model_validate(tomllib.loads(text)))
    except tomllib.TOMLDecodeError as error:
        raise _explain_syntax_error(path, text, error) from error
    except ValidationError as error:
        # A misspelt key comes first, because it also makes the right key go missing.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise _make_error(path, text, fault["loc"], _describe_fault(fault)) from error

    patterns: dict[Location, str] = {("allow", n): each for n, each in enumerate(style.entries.allow)}
    for index, term in enumerate(style.entries.terms):
        patterns["terms", index, "pattern"] = term.pattern
        patterns |= {("terms", index, "exceptions", n): each for n, each in enumerate(term.exceptions)}
    for location, pattern in patterns.items():
        try:
            compile_pattern(pattern)
        except ValueError as error:
            raise style.make_error(location, str(error)) from error
    return style


def _make_error(path: Path, text: str, location: Location, message: str) -> ConfigurationError:
    key = [step for step in location if isinstance(step, str)][-1]
    return ConfigurationError(f"{path}, line {find_line(text, location)}: `{key}`: {message}.")


def _describe_fault(fault: Any) -> str:
    table, *inner = fault["loc"]
    if fault["type"] == "extra_forbidden":
        if fault["loc"][-1] in ("allow", "defaults"):
            return "it belongs at the top of the file, above every entry"
        model = Entries if not inner else Term if table == "terms" else CommunityEntry
        return f"there is no such key. The keys here are {', '.join(model.model_fields)}"
    if not inner and table in ("terms", "communities"):
        return f"start each entry with [[{table}]], in double brackets"
    return str(_MESSAGES.get(fault["type"], fault["msg"].removeprefix("Value error, ")))


def _explain_syntax_error(path: Path, text: str, error: tomllib.TOMLDecodeError) -> ConfigurationError:
    cause, _, place = str(error).rpartition(" (at ")
    numbered = re.match(r"line (\d+)", place)
    number = int(numbered[1]) if numbered else find_unclosed_line(text)
    line = text.split("\n")[number - 1]
    hint = ""
    if re.search(r"(^|[=\[,])\s*[“”‘’]|[”’]\s*[,\]]?\s*$", line):
        hint = ' Put straight quotes (") around a value, not curly ones.'
    elif "\\" in line:
        hint = " Put 'single quotes' around a pattern that has a backslash."
    return ConfigurationError(f"{path}, line {number}: this is not valid TOML ({cause}).{hint}")
