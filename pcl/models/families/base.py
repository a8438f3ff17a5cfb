"""What every family provides."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

State = tuple[Tensor, ...]


class Encoded(NamedTuple):
    pooled: Tensor  # [windows, width]
    tokens: Tensor | None = None  # [windows, tokens, width], from a family that can highlight words


class Encoder(nn.Module, ABC):
    """Split in two, so that dropout rounds share the lower part and repeat only the upper."""

    width: int

    @property
    @abstractmethod
    def words(self) -> nn.Embedding:
        """The table from token ids to vectors."""

    @abstractmethod
    def lower(self, vectors: Tensor, mask: Tensor) -> State:
        """[windows, tokens, embedding] to all that comes before the first dropout of a round."""

    def upper(self, state: State, mask: Tensor) -> Encoded:
        return Encoded(state[0])

    def rate_factors(self) -> dict[nn.Parameter, float]:
        """The weights that learn at another rate than the recipe's, and by what factor."""
        return {}


class WordEncoder(Encoder):
    """A family that starts from a table of word vectors."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.table = nn.Embedding(len(vectors), vectors.shape[1], _weight=vectors)

    @property
    def words(self) -> nn.Embedding:
        return self.table
