"""The bundled model: an adapter for each member and for the screen, with a manifest and validation scores.

docs/model-card.md describes the model, and the repository's `bundle` folder builds it.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
