"""Ingest a URL, and the further pages that a feed or an API names."""

import logging

from pcl.db import files
from pcl.formats.http.addresses import Address
from pcl.records.errors import InputError
from pcl.services.ingest.inputs import Input, describe_input
from pcl.services.ingest.store_input import Run

log = logging.getLogger(__name__)

MAX_PAGES = 100


def ingest_pages(run: Run, address: Address, *, watching: bool) -> None:
    """Store the news at a URL and on its further pages, up to MAX_PAGES in all.

    With `watching`, stop after the first page that changes nothing, unless the last run left pages unread
    because it failed or was killed.
    """
    counts, page = run.counts, _describe_page(run, address)
    was_paged = page.before.get("is_paged")
    may_stop_early = watching and was_paged is not None
    page.may_skip = may_stop_early or was_paged is False
    _set_paged(run, address, None)
    failures, seen = len(counts.failed_inputs), {address.name}
    while page.address:
        changes = counts.new + counts.superseded
        run.ingest_input(page.address, page)
        is_unchanged = counts.new + counts.superseded == changes
        if not page.next_page or (may_stop_early and is_unchanged):
            break
        try:
            following = Address(page.next_page, address)
        except InputError:
            log.warning("%s names a next page whose URL is not valid.", page.shown)
            break
        if following.name in seen:
            break
        if len(seen) == MAX_PAGES:
            log.warning(
                "%s: stopped at the limit of %d pages. To read on, ingest the next page, %s%s.",
                address.shown,
                MAX_PAGES,
                following.shown,
                "" if following.name == following.shown else ", with the other parameters of your URL",
            )
            break
        seen.add(following.name)
        previous, page = page.download, _describe_page(run, following)
        page.previous_page = previous
    has_pages = len(seen) > 1 or bool(page.next_page)
    if len(counts.failed_inputs) == failures:
        _set_paged(run, address, has_pages if page.download else was_paged)
    elif not has_pages:  # the first page failed, so no page that an earlier run read is affected
        _set_paged(run, address, was_paged)


def _describe_page(run: Run, address: Address) -> Input:
    page = describe_input(address)
    with run.db.read() as connection:
        page.before = files.load_address_state(connection, page.name)
    return page


def _set_paged(run: Run, address: Address, is_paged: bool | None) -> None:
    with run.db.write() as connection:
        files.set_paged(connection, address.name, is_paged)
