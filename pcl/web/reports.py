"""The overview, downloads, and the API's reference page."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from pcl.formats.writers import sheets
from pcl.services.flags import listing as flags
from pcl.services.review import decisions
from pcl.services.review.overview import overview
from pcl.services.review.paragraphs import find_all
from pcl.web.browse import Wanted
from pcl.web.desk import TheDesk
from pcl.web.pages import render

router = APIRouter()

_MEDIA_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


@router.get("/overview")
def show_overview(request: Request, desk: TheDesk) -> Response:
    return render(request, "overview.html", overview=overview(desk.workspace))


@router.get("/docs")
def reference(request: Request) -> Response:
    """From the OpenAPI document. FastAPI's own page needs scripts from another site, and inline ones."""
    return render(request, "docs.html", spec=request.app.openapi())


@router.get("/export/flags.{form}")
def export_flags(desk: TheDesk, wanted: Wanted, form: sheets.Format) -> Response:
    name = "flags" if wanted.flags_only else "paragraphs"
    return _download(name, find_all(desk.workspace, wanted), flags.COLUMNS, form)


@router.get("/export/decisions.{form}")
def export_decisions(desk: TheDesk, form: sheets.Format) -> Response:
    return _download("decisions", decisions.list_decisions(desk.workspace), decisions.COLUMNS, form)


def _download(name: str, rows: Iterable[dict[str, Any]], columns: Sequence[str], form: str) -> Response:
    """Written out first, so that a failure gives no half file and a slow reader holds no connection."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it is sent
    sheets.write_file(rows, columns, form, file)
    headers = {
        "Content-Disposition": f'attachment; filename="{name}-{datetime.now(UTC):%Y-%m-%d}.{form}"',
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(_blocks(file), headers=headers, media_type=_MEDIA_TYPES[form])


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(1 << 18):
            yield block
