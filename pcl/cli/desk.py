"""Options for where the review desk listens, shared by `pcl review` and `pcl serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcl.cli.options import make_file_option

if TYPE_CHECKING:
    from pcl.web.server import Address


def make_port_option(help: str) -> Any:
    return typer.Option(min=0, max=65535, metavar="N", help=f"{help} 0 picks a free one.")


Port = Annotated[int, make_port_option("The desk's port.")]
Host = Annotated[
    str,
    typer.Option(metavar="ADDRESS", help="The address to listen on. Only loopback works without accounts."),
]
AllowHost = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A host name that others use for the desk. Repeatable."),
]
Certificate = Annotated[Path | None, make_file_option("Serve the desk over HTTPS with this PEM certificate.")]
Key = Annotated[Path | None, make_file_option("The certificate's key, if it is in a separate file.")]


def build_address(
    host: str, port: int, names: list[str] | None, certificate: Path | None, key: Path | None
) -> "Address":
    from pcl.web.server import Address

    if key and not certificate:
        raise typer.BadParameter("it needs --certificate", param_hint="--key")
    return Address(host, port, tuple(names or ()), certificate, key)
