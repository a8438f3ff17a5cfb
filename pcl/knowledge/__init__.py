"""Taggers that turn text into tagged spans. PyTorch, Stanza and NLTK are imported only when needed."""

from pcl.knowledge.base import Tagger, TaggerOptions, tag_each
from pcl.knowledge.coreference import CoreferenceTagger
from pcl.knowledge.dependencies import DependencyTagger
from pcl.knowledge.entities import StanzaEntityTagger
from pcl.knowledge.sentiment import SentimentTagger
from pcl.knowledge.token_classifier import ClassifierEntityTagger
from pcl.records.tags import Source

__all__ = ["Tagger", "TaggerOptions", "load_tagger", "tag_each"]


def load_tagger(source: Source, options: TaggerOptions) -> Tagger:
    """Load a source's tagger, downloading its resources if that is allowed.

    Raises `SourceUnavailableError` with one line that gives the cause and the remedy.
    """
    match source:
        case "entities" if options.entity_model == "stanza":
            return StanzaEntityTagger(options)
        case "entities":
            return ClassifierEntityTagger(options)
        case "dependencies":
            return DependencyTagger(options)
        case "coreference":
            return CoreferenceTagger(options)
        case "sentiment":
            return SentimentTagger(options)
