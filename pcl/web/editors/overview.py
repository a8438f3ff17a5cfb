"""The overview, and the full table for each of its breakdowns."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from pcl.services.review import trends
from pcl.services.review.overview import build_overview
from pcl.services.versions.learning_progress import read_learning_progress
from pcl.web.desk import PageNumber, TheDesk
from pcl.web.editors.links import EditorFilters, build_filter_values
from pcl.web.pages import render

router = APIRouter()

PAGE_SIZE = 50


@router.get("/overview")
def show_overview(request: Request, desk: TheDesk, filters: EditorFilters) -> Response:
    overview = build_overview(desk.workspace, filters)
    values = build_filter_values(desk.workspace, filters, is_empty=not overview.trends.total.articles)
    learning = read_learning_progress(desk.workspace)
    return render(request, "overview.html", overview=overview, learning=learning, limits=trends, **values)


@router.get("/overview/{dimension}")
def show_breakdown(
    request: Request,
    desk: TheDesk,
    filters: EditorFilters,
    dimension: trends.Dimension,
    page: PageNumber = 1,
) -> Response:
    if dimension not in ("month", "day"):
        filters = replace(filters, **{dimension: None})
    groups = trends.measure_trends(desk.workspace, filters, [dimension]).groups[dimension]
    offset = (page - 1) * PAGE_SIZE
    return render(
        request,
        "breakdown.html",
        dimension=dimension,
        groups=groups[offset : offset + PAGE_SIZE],
        offset=offset,
        page=page,
        limits=trends,
        has_more=len(groups) > offset + PAGE_SIZE,
        **build_filter_values(desk.workspace, filters, is_empty=not groups),
    )
