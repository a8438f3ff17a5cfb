import numpy as np
import pytest
import torch

from pcl.config.recipes.schema import MEMBER
from pcl.models.device import Device
from pcl.models.int8.quantize import save_graph
from pcl.models.int8.runtime import GRAPH
from pcl.models.members import build_network, load_network, save_network
from tests.models.test_families import DOCUMENTS, EXACT

INT8 = Device("cpu", torch.float32, int8=True)


def saved(encoder, folder, **options):
    network = build_network(MEMBER.validate_python({"encoder": str(encoder), "max_tokens": 60} | options))
    for name, weight in network.named_parameters():  # freshly made layers would hardly change their input
        if ".layers." in name:
            weight.data += 0.1 * torch.randn_like(weight)
    save_network(network, folder)
    save_graph(network, DOCUMENTS, EXACT, folder)
    return load_network(folder, INT8)


@pytest.mark.skipif(not Device.choose("cpu").int8, reason="needs a processor with AVX2")
@pytest.mark.parametrize("pooling", ["mean", "first"])
def test_int8_stays_close_and_owes_nothing_to_the_batch(encoder, tmp_path, pooling):
    network = saved(encoder, tmp_path, family="roberta", pooling=pooling, span_loss=1, category_loss=1)
    quick, exact = (network.predict(DOCUMENTS, 3, device) for device in (INT8, EXACT))
    assert not np.array_equal(quick.plain, exact.plain)
    for ours, theirs in zip(quick, exact, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.03)
    singles = [network.predict([each], 3, INT8).draws[0] for each in DOCUMENTS]
    np.testing.assert_allclose(quick.draws, singles, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "cnn"},
        {"family": "roberta", "dropout_layers": 2},
        {"family": "roberta", "knowledge": ["sentiment"]},
    ],
)
def test_other_members_stay_with_pytorch(encoder, tmp_path, options):
    network = saved(encoder, tmp_path, **options)
    assert not (tmp_path / GRAPH).exists()
    np.testing.assert_array_equal(*(network.predict(DOCUMENTS, 2, each).draws for each in (INT8, EXACT)))
