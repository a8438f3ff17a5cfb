"""Options for where the review desk listens, shared by `pcl review` and `pcl serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from pcl.web.server import Address


def _make_file_option(help: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, metavar="FILE", help=help)


Port = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="The desk's port. 0 picks a free one.")
]
Host = Annotated[
    str,
    typer.Option(metavar="ADDRESS", help="The address to listen on. Only loopback works without accounts."),
]
AllowHost = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A host name that others use for the desk. Repeatable."),
]
Certificate = Annotated[
    Path | None, _make_file_option("Serve the desk over HTTPS with this PEM certificate.")
]
Key = Annotated[Path | None, _make_file_option("The certificate's key, if it is in a separate file.")]


def build_address(
    host: str, port: int, names: list[str] | None, certificate: Path | None, key: Path | None
) -> "Address":
    from pcl.web.server import Address

    if key and not certificate:
        raise typer.BadParameter("it needs --certificate", param_hint="--key")
    return Address(host, port, tuple(names or ()), certificate, key)
