"""Turn an adapter into the self-contained folder of a member."""

import json
from pathlib import Path

from pcl import starter
from pcl.models.artifact.adapter import load_adapter
from pcl.models.device import Device
from pcl.models.int8.quantize import save_graph
from pcl.models.members import save_network
from pcl.records.tags import Document


def expand_adapter(adapter: Path, folder: Path) -> None:
    """Merge the adapter into its encoder, and save the result with an int8 graph.

    The graph's scales are measured in fp32 on fixed texts, so that they don't depend on the device.
    """
    network = load_adapter(adapter)
    folder.mkdir()
    save_network(network, folder)
    lines = [line for path in starter.FILES for line in path.read_bytes().splitlines()[:2]]
    samples = [Document(json.loads(line)["text"]) for line in lines]
    save_graph(network, samples, Device.choose("cpu").exact(), folder)
