import numpy as np
import pytest

from pcl.config.recipes.schema import MEMBER
from pcl.models.device import Device
from pcl.models.members import build_network
from pcl.records.tags import Document
from tests.tiny import PITY, PLAIN

EXACT = Device("cpu", "float32")


@pytest.mark.parametrize("family", ["roberta", "cnn", "bilstm"])
@pytest.mark.parametrize("place", range(6))
def test_a_paragraph_scores_as_high_as_its_worst_sentence(encoder, family, place):
    options = {"family": family, "encoder": str(encoder), "max_tokens": 60}
    whole, by_sentence = (
        build_network(MEMBER.validate_python(options | {"sentences": each})) for each in (False, True)
    )
    text = " ".join([*[PLAIN] * place, PITY, *[PLAIN] * (5 - place)])
    parts = whole.predict([Document(text), Document(PITY), Document(PLAIN)], 3, EXACT)
    np.testing.assert_allclose(
        by_sentence.predict([Document(text)], 3, EXACT).draws[0], parts.draws.max(0), atol=1e-5
    )
