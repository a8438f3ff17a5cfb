"""A member that starts as a fill-in-the-blank question (Schick and Schütze, 2021).

Attention knows a token's place only by its position vector. So the blank moves to the front and takes its
vector along, and the result is an ordinary encoder that pools its first token: it is saved, quantized and
exported like any other.
"""

from typing import Any

import torch
from tokenizers.processors import Sequence, TemplateProcessing
from torch import Tensor

from pcl.config.recipes.schema import BLANK, Cloze, Roberta
from pcl.models.families.roberta import RobertaEncoder
from pcl.models.network import Network
from pcl.models.pretrained import load_word_guesser
from pcl.records.errors import TrainingError

_TRUST = 0.5  # in the untrained answer, whose logits are too far apart


def cloze_network(options: Roberta, cloze: Cloze) -> Network:
    guesser, tokenizer = load_word_guesser(options.encoder)
    encoder = RobertaEncoder(options, guesser.base_model)
    ids = tokenizer.encode(cloze.prompt.replace(BLANK, tokenizer.mask_token))
    if len(ids) > options.max_tokens // 2:
        raise TrainingError("The cloze prompt takes over half of max_tokens. Shorten it, or raise that.")
    blank = ids.index(tokenizer.mask_token_id)
    yes, no = (
        [tokenizer.encode(f" {word}", add_special_tokens=False)[0] for word in words]
        for words in (cloze.yes, cloze.no)
    )
    direction = _leaning(guesser, ids, blank, yes, no)

    # The places of the prompt's tokens, without the opening and the closing one, which a text brings along.
    places = [blank, *range(1, blank), *range(blank + 1, len(ids) - 1)]
    positions = encoder.embeddings.position_embeddings.weight.data[encoder.first_position :]
    positions[: len(places) + 1] = positions[[*places, 0]]
    prompt = [(f"prompt-{place}", ids[place]) for place in places]
    template = TemplateProcessing(single=[*(name for name, _ in prompt), "$A"], special_tokens=prompt)
    backend = tokenizer.backend_tokenizer
    backend.post_processor = Sequence([backend.post_processor, template])

    network = Network(options, encoder, backend)
    network.head.weight.data[:] = _TRUST * direction
    return network


def _leaning(guesser: Any, ids: list[int], blank: int, yes: list[int], no: list[int]) -> Tensor:
    """The direction in which the blank's state favours the words for yes over those for no."""
    vectors = guesser.get_input_embeddings()(torch.tensor([ids])).requires_grad_()  # all else may be frozen
    guessed = guesser.eval()(inputs_embeds=vectors, output_hidden_states=True)
    logits = guessed.logits[0, blank]
    [gradient] = torch.autograd.grad(logits[yes].mean() - logits[no].mean(), guessed.hidden_states[-1])
    direction: Tensor = gradient[0, blank]
    return direction
