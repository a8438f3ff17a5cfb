import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcl.articles import NewsRow, RejectedRow
from pcl.errors import InputError
from pcl.formats import decoding, values
from pcl.formats.news import read_news
from pcl.formats.tables import read_table
from tests.support import shared_data, write_csv

TEXT = "“Café” prices, she said, rose by €2."
CLEAN = f'source,text\nPost,"{TEXT}"\nMail,Second.\n'


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_news(path, **options))

    return read


def texts(rows):
    return [text for row in rows if isinstance(row, NewsRow) for text in row.paragraphs]


def rejected(rows):
    return [(row.line, row.reason) for row in rows if isinstance(row, RejectedRow)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("Second", "Sec\0ond"),
        CLEAN.replace("source,text", " Source , Body "),
        CLEAN.replace("Post,", "Post, ").rstrip(),
        f"Our stories, March\n\n{CLEAN},\n\n",
        f"sep=;\nsource;text;;\nPost;{TEXT};;\nMail;Second.;;\n",
        f"source\ttext\nPost\t{TEXT}\nsource\ttext\nMail\tSecond.\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(read, content):
    assert [(row.source, *row.paragraphs) for row in read("news.csv", content)] == [
        ("Post", TEXT),
        ("Mail", "Second."),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, encoding):
    rows = read("news.csv", ("text\n" + "Plain words, and more of them.\n" * 10_000 + TEXT).encode(encoding))
    assert texts(rows)[-2:] == ["Plain words, and more of them.", TEXT]


def test_a_stray_byte_deep_in_a_utf8_file_costs_only_its_row(read):
    rows = read(
        "news.csv", ("text\n" + f"{TEXT}\n" * 5000).encode() + b"caf\xe9\n" + f"{TEXT} Again.\n".encode()
    )
    assert texts(rows) == [TEXT] * 5000 + [f"{TEXT} Again."]
    assert [line for line, _ in rejected(rows)] == [5002]


@pytest.mark.parametrize("later", ["Fine.", 'It ends," he said.', 'It ends."'])
def test_an_open_quotation_in_a_tsv_swallows_nothing(read, later):
    rows = read("news.tsv", f'id\ttext\n1\t"We go on\n2\t{later}\n3\t"Yes," she said.\n')
    assert texts(rows) == ['"We go on', later, '"Yes," she said.']


def test_an_open_quote_in_a_csv_costs_one_row(read):
    rows = read("news.csv", 'id,text\n1,"Never closed\n2,Fine.\n3,"Also, fine."\n4,Too,many\n5,\n')
    assert texts(rows) == ["Fine.", "Also, fine."]
    assert [line for line, _ in rejected(rows)] == [2, 5, 6]


def test_bad_json_lines_are_rejected_with_a_reason(read):
    lines = [
        '{"text": "Good."}',
        "{oops",
        "[1]",
        '{"words": "x"}',
        '{"text": 5}',
        r'{"text": "\ud83d"}',
        "[" * 10**5,
    ]
    rows = read("news.jsonl", "\n".join(lines))
    assert texts(rows) == ["Good."]
    causes = ["not JSON", "one JSON object", "--text-column", "must be text", "not text", "not JSON"]
    for number, (line, reason), cause in zip(range(2, 8), rejected(rows), causes, strict=True):
        assert line == number
        assert cause in reason


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("One.\n\n \nTwo is\nwrapped.\nStill two.", ["One.", "Two is\nwrapped.\nStill two."]),
        ("One.\nTwo is\nwrapped.\n“Three.”", ["One.", "Two is\nwrapped.", "“Three.”"]),
    ],
)
def test_articles_split_into_paragraphs(read, content, expected):
    assert texts(read("a.txt", content)) == texts(read("a.jsonl", json.dumps({"text": content}))) == expected


def test_another_text_column_can_be_named(read):
    with pytest.raises(InputError, match="'Copy'; name it with --text-column"):
        read("news.csv", "id,Copy\n1,Hello.\n")
    assert texts(read("news.csv", "id,Copy\n1,Hello.\n", text_column="copy")) == ["Hello."]


def test_a_file_settles_its_own_date_order(read):
    first, _ = read("news.csv", "text,date\nA.,03/04/2026\nB.,28/04/2026\n")
    assert first.published_at.month == 4
    [alone] = read("news.csv", "text,date\nA.,03/04/2026\n")
    assert (alone.paragraphs, alone.published_at) == (("A.",), None)
    assert "--dates day-first" in alone.date_fault
    assert read("news.csv", "text,date\nA.,03/04/2026\n", dates="month-first")[0].published_at.month == 3


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.txt"])
@pytest.mark.parametrize("content", ["", "\ufeff \n\n"])
def test_an_empty_file_is_not_taken_for_a_quiet_day(read, name, content):
    with pytest.raises(InputError, match="the file is empty"):
        read(name, content)


def test_limits(read):
    rows = read("news.csv", f"text\n{'x' * (values.MAX_PARAGRAPH_CHARACTERS + 1)}\nFine.\n")
    assert (texts(rows), rejected(rows)[0][0]) == (["Fine."], 2)
    with pytest.raises(InputError, match="line 1 is longer than the limit"):
        read("news.jsonl", "x" * (decoding.MAX_ROW_CHARACTERS + 1))


cells = st.text(st.sampled_from('ab é“,;"\t\n|'), min_size=1, max_size=12).map(str.strip).filter(bool)


@given(rows=st.lists(st.tuples(cells, cells), max_size=6), delimiter=st.sampled_from(",;"))
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, delimiter):
    path = write_csv(
        tmp_path_factory.getbasetemp() / "any.csv", [("title", "text"), *rows], delimiter=delimiter
    )
    assert [(row.get("title"), row.get("text")) for row in read_table(path, None)] == rows


def test_the_csv_conformance_cases():
    cases = sorted(shared_data("csv").glob("*.csv"))
    assert cases
    for case in cases:
        expected = json.loads(case.with_suffix(".json").read_bytes())
        for column in expected[0]:
            found = [row.cells["text"] for row in read_table(case, column)]
            assert found == [row[column].replace("\r\n", "\n") for row in expected], case.name
