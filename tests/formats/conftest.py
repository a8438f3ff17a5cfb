import pytest

from pcl.formats.documents import Origin
from pcl.formats.news import read_news
from pcl.formats.packed import unpack_gzip


@pytest.fixture
def read(tmp_path):
    """The rows of a file in the test's folder, which is written first if content is given."""

    def read(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with unpack_gzip(tmp_path / name) as path:
            return list(read_news(path, Origin(str(name), **options)))

    return read
