"""Initialize a member from a fill-in-the-blank (cloze) prompt (Schick and Schütze, 2021).

Attention sees a token's position only through its position embedding. So the blank is moved to the front
together with its position embedding. The result is an ordinary encoder that pools its first token, and is
saved, quantized and exported like any other.
"""

from typing import Any

import torch
from tokenizers.processors import Sequence, TemplateProcessing
from torch import Tensor

from pcl.config.recipes.schema import BLANK, Cloze, Roberta
from pcl.models.families.roberta import RobertaEncoder
from pcl.models.network import Network
from pcl.models.pretrained import load_masked_lm
from pcl.records.errors import TrainingError

_HEAD_SCALE = 0.5  # the untrained language model is overconfident, so its logits are scaled down


def build_cloze_network(options: Roberta, cloze: Cloze) -> Network:
    """Build a network whose output starts as the language model's preference for "yes" over "no" words."""
    masked_lm, tokenizer = load_masked_lm(options.encoder)
    encoder = RobertaEncoder(options, masked_lm.base_model)
    ids = tokenizer.encode(cloze.prompt.replace(BLANK, tokenizer.mask_token))
    if len(ids) > options.max_tokens // 2:
        raise TrainingError("The cloze prompt takes over half of max_tokens. Shorten it, or raise that.")
    blank = ids.index(tokenizer.mask_token_id)
    yes, no = (
        [tokenizer.encode(f" {word}", add_special_tokens=False)[0] for word in words]
        for words in (cloze.yes, cloze.no)
    )
    direction = _compute_direction(masked_lm, ids, blank, yes, no)

    # The prompt's token positions, blank first. Its start and end tokens are omitted: each text has its own.
    order = [blank, *range(1, blank), *range(blank + 1, len(ids) - 1)]
    positions = encoder.embeddings.position_embeddings.weight.data[encoder.first_position :]
    positions[: len(order) + 1] = positions[[*order, 0]]
    prompt = [(f"prompt-{position}", ids[position]) for position in order]
    template = TemplateProcessing(single=[*(name for name, _ in prompt), "$A"], special_tokens=prompt)
    backend = tokenizer.backend_tokenizer
    backend.post_processor = Sequence([backend.post_processor, template])

    network = Network(options, encoder, backend)
    network.head.weight.data[:] = _HEAD_SCALE * direction
    return network


def _compute_direction(masked_lm: Any, ids: list[int], blank: int, yes: list[int], no: list[int]) -> Tensor:
    """Return the gradient of (mean yes logit - mean no logit) at the blank's hidden state: [width]."""
    # The weights may all be frozen.
    vectors = masked_lm.get_input_embeddings()(torch.tensor([ids])).requires_grad_()
    outputs = masked_lm.eval()(inputs_embeds=vectors, output_hidden_states=True)
    logits = outputs.logits[0, blank]
    [gradient] = torch.autograd.grad(logits[yes].mean() - logits[no].mean(), outputs.hidden_states[-1])
    direction: Tensor = gradient[0, blank]
    return direction
