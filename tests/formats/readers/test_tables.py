"""Excel, Parquet, JSON and gzip give what the clean CSV file gives."""

import gzip
import json
from datetime import UTC, datetime

import pandas as pd
import pytest

from pcl.records.errors import InputError
from tests.formats.samples import FIRST, SECOND, rejected, texts, write_xlsx

RECORDS = [
    {"id": 1, "Headline": "Café", "date": "2026-03-04T10:00:00", "Body": f"{FIRST}\n\n{SECOND}"},
    {"id": None, "Headline": None, "date": None, "Body": "Other."},
]
EXPECTED = [
    ("1", "Café", datetime(2026, 3, 4, 10, tzinfo=UTC), (FIRST, SECOND)),
    (None, None, None, ("Other.",)),
]
WRITERS = {
    "a.csv.gz": lambda frame, path: frame.astype({"id": "Int64"}).to_csv(path, index=False),
    "a.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "columns.json": lambda frame, path: frame.to_json(path, date_format="iso"),
    "records.json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso", indent=2),
    "lines.json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso", lines=True),
    "nan.jsonl": lambda frame, path: path.write_text(
        "\n".join(json.dumps(row) for row in pd.DataFrame(RECORDS).to_dict("records"))
    ),
    "list.jsonl": lambda _, path: path.write_text(json.dumps(RECORDS, indent=2)),
    "api.json": lambda _, path: path.write_text(json.dumps({"status": "ok", "data": {"articles": RECORDS}})),
    "unicode.txt": lambda frame, path: frame.astype({"id": "Int64"}).to_csv(
        path, sep="\t", encoding="utf-16"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_table_reads_alike_with_its_ending_or_without(read, tmp_path, name):
    WRITERS[name](pd.DataFrame(RECORDS).astype({"date": "datetime64[ns]"}), tmp_path / name)
    for rows in (read(name), read("nameless", (tmp_path / name).read_bytes())):
        assert [(row.id, row.title, row.published_at, row.paragraphs) for row in rows] == EXPECTED


@pytest.mark.parametrize(
    "document",
    [
        [FIRST, SECOND],
        {"text": [FIRST, SECOND]},
        {"content": [{"text": FIRST}, {"text": SECOND}]},
        [{"title": {"rendered": "T"}, "content": {"rendered": f"<p>{FIRST}</p>\n<p>{SECOND}</p>"}}],
        {"items": [{"source": {"id": 1, "name": "Post"}, "content_html": f"<p>{FIRST}<p>{SECOND}"}]},
    ],
)
def test_the_usual_shapes_of_json(read, document):
    assert texts(read("a.json", json.dumps(document))) == [FIRST, SECOND]


@pytest.mark.parametrize("opening", ["Body, mind and soul", "Our year\n\nContent"])
def test_prose_without_an_ending_is_not_taken_for_a_table(read, opening):
    assert texts(read("nameless", f"{opening}\n\n{FIRST}")) == [*opening.split("\n\n"), FIRST]


def test_a_bad_entry_of_a_json_list_costs_only_itself(read):
    rows = read("a.json", json.dumps([{"text": FIRST}, 7, {"words": "x"}, {"text": SECOND}]))
    assert (texts(rows), [line for line, _ in rejected(rows)]) == ([FIRST, SECOND], [2, 3])


def test_every_sheet_with_a_text_column_is_read(read, tmp_path, caplog):
    caplog.set_level("INFO", "pcl")
    write_xlsx(
        tmp_path / "a.xlsx",
        Notes=[["Ask Jo"]],
        May=[["text"], [FIRST]],
        June=[["Content"], [], ["A._x000D_\nB."]],
    )
    assert texts(read("a.xlsx")) == [FIRST, "A.", "B."]
    assert "skipped the sheet 'Notes'" in caplog.text
    with pytest.raises(InputError, match="no 'copy' column among 'Ask Jo'"):
        read("a.xlsx", text_column="copy")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"PK\x03\x04 cut", "damaged"),
        ("a.xlsx", b"text\nWords.", "damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0 and more", "old or password-protected"),
        ("a.parquet", b"PAR1\x15 cut", "damaged"),
        ("a.csv.gz", gzip.compress(b"text\nWords.")[:-9], "damaged"),
        ("a.json", b'[{"text": "cut', "not JSON"),
        ("a.pdf", b"%PDF-1.7", "names no format"),
        ("nameless", b"%PDF-1.7", "neither PDF"),
        ("a.csv", bytes(range(256)) * 9, "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_as_such(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)
