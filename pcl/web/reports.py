"""Downloads, and the API's reference page."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from pcl.formats.writers import sheets
from pcl.records.errors import PclError
from pcl.services.flags import listing
from pcl.services.review import decisions
from pcl.services.review.paragraphs import find_all
from pcl.web.browse import QuerySearch
from pcl.web.desk import OriginFilters, TheDesk
from pcl.web.pages import render

router = APIRouter()

_MEDIA_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


@router.get("/docs")
def show_api_reference(request: Request) -> Response:
    """Render the API reference from the OpenAPI document.

    FastAPI's own page needs external and inline scripts, which the content security policy forbids.
    """
    return render(request, "docs.html", spec=request.app.openapi())


@router.get("/export/flags.{form}")
def export_flags(desk: TheDesk, criteria: QuerySearch, form: sheets.Format) -> Response:
    name = "flags" if criteria.flags_only else "paragraphs"
    return _send_file(name, find_all(desk.workspace, criteria), listing.COLUMNS, form)


@router.get("/export/decisions.{form}")
def export_decisions(desk: TheDesk, filters: OriginFilters, form: sheets.Format) -> Response:
    return _send_file("decisions", decisions.list_decisions(desk.workspace, filters), decisions.COLUMNS, form)


def _send_file(name: str, rows: Iterable[dict[str, Any]], columns: Sequence[str], form: str) -> Response:
    """Send rows as a file.

    It is written to disk first, so that an error never gives a partial download and a slow client holds no
    database connection.
    """
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it is sent
        sheets.write_file(rows, columns, form, file)
        file.flush()
    except OSError as error:
        raise PclError(
            f"The download can't be prepared on the desk's disk: {error.strerror or error}."
        ) from error
    headers = {
        "Content-Disposition": f'attachment; filename="{name}-{datetime.now(UTC):%Y-%m-%d}.{form}"',
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(_read_blocks(file), headers=headers, media_type=_MEDIA_TYPES[form])


def _read_blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(1 << 18):
            yield block
