"""Where the review desk listens, for `review` and `serve` alike."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from pcl.web.server import Address


def _file(help: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, metavar="FILE", help=help)


Port = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="The desk's port. 0 takes a free one.")
]
Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Where the desk listens. Any but loopback needs accounts.")
]
AllowHost = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A name that others reach the desk by.")
]
Certificate = Annotated[Path | None, _file("Serve the desk over HTTPS with this PEM certificate.")]
Key = Annotated[Path | None, _file("The certificate's key, if it is in a file of its own.")]


def address(
    host: str, port: int, names: list[str] | None, certificate: Path | None, key: Path | None
) -> "Address":
    from pcl.web.server import Address

    if key and not certificate:
        raise typer.BadParameter("it needs --certificate", param_hint="--key")
    return Address(host, port, tuple(names or ()), certificate, key)
