"""Attach knowledge tags to texts, reusing stored tags and running the taggers only for the rest."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Self

from pcl.chunks import chunks
from pcl.config.settings import Settings
from pcl.db import tags
from pcl.knowledge import Tagger, TaggerOptions, load_tagger, tag_each
from pcl.models.device import Device, limit_torch_threads
from pcl.progress import progress
from pcl.records.errors import InputError, SourceUnavailableError
from pcl.records.labels import Label
from pcl.records.tags import Document, Source, Tag, TagFailure
from pcl.services.workspace import Workspace
from pcl.text.canonical import canonical
from pcl.text.words import digest

log = logging.getLogger(__name__)

_TEXTS_PER_TRANSACTION = 256


class Tagging:
    """Provides tags from fixed tagger versions, and counts the texts that it tags or fails to tag."""

    def __init__(self, workspace: Workspace, versions: Mapping[Source, str], *, store: bool = True) -> None:
        self.workspace = workspace
        self.versions = dict(versions)
        self.store = store
        self.tagged = self.failed = 0

    @classmethod
    def installed(cls, workspace: Workspace, sources: Iterable[Source]) -> Self:
        """Load the taggers that the settings name, and use their versions."""
        return cls(workspace, {source: _tagger(workspace.settings, source).version for source in sources})

    def tag_texts(self, texts: Sequence[str]) -> list[Document | TagFailure]:
        """Return each text as a tagged document, or as a failure if any source could not tag it."""
        by_source = {source: self._load_or_tag(source, texts) for source in self.versions}
        documents: list[Document | TagFailure] = []
        for row, text in enumerate(texts):
            spans, reasons = {}, []
            for source, results in by_source.items():
                if isinstance(result := results[row], TagFailure):
                    reasons.append(f"tagging {source} failed: {result.reason}")
                else:
                    spans[source] = result
            documents.append(TagFailure(min(reasons)) if reasons else Document(text, spans))
        return documents

    def tag_texts_or_raise(self, texts: Sequence[str]) -> list[Document]:
        """Return each text as a tagged document. Raise `InputError` if one can't be tagged."""
        documents = []
        for text, document in zip(texts, self.tag_texts(texts), strict=True):
            if isinstance(document, TagFailure):
                raise InputError(f"The paragraph {text[:60]!r} can't be used: {document.reason}")
            documents.append(document)
        return documents

    def keep_taggable(self, labels: Sequence[Label]) -> list[Label]:
        """Tag labelled paragraphs, and return those that could be tagged."""
        kept = []
        with progress("Tagging labels", len(labels) if self.versions else 0, "paragraphs") as bar:
            for part in chunks(labels, _TEXTS_PER_TRANSACTION):
                for label, document in zip(part, self.tag_texts([label.text for label in part]), strict=True):
                    if isinstance(document, TagFailure):
                        log.warning("Skipped label %s: %s", label.key, document.reason)
                    else:
                        kept.append(label)
                bar.update(len(part))
        return kept

    def _load_or_tag(self, source: Source, texts: Sequence[str]) -> list[list[Tag] | TagFailure]:
        db, version = self.workspace.db, self.versions[source]
        results: list[list[Tag] | TagFailure] = []
        for part in chunks(((digest(text), text) for text in texts), _TEXTS_PER_TRANSACTION):
            with db.read() as connection:
                known = tags.load_tags(connection, source, version, dict(part))
            fresh = self._run_tagger(source, {key: text for key, text in part if key not in known})
            failed = sum(isinstance(result, TagFailure) for result in fresh.values())
            self.tagged, self.failed = self.tagged + len(fresh) - failed, self.failed + failed
            if fresh and self.store:
                with db.write() as connection:
                    tags.store_tags(connection, source, version, fresh)
            results += [known[key] if key in known else fresh[key] for key, _ in part]
        return results

    def _run_tagger(self, source: Source, texts: dict[str, str]) -> dict[str, list[Tag] | TagFailure]:
        """Tag texts, keyed by digest, in their canonical form, so that typography can't change a tag."""
        if not texts:
            return {}
        tagger = _tagger(self.workspace.settings, source)
        if tagger.version != self.versions[source]:
            raise SourceUnavailableError(
                f"The model learnt {source} from the tagger {self.versions[source]}, but the settings give "
                f"{tagger.version}. Restore that tagger, or train again with `pcl train`."
            )
        forms = [canonical(text) for text in texts.values()]
        return {
            key: result if isinstance(result, TagFailure) else [form.to_original(tag) for tag in result]
            for key, form, result in zip(texts, forms, tag_each(tagger, [f.text for f in forms]), strict=True)
        }


@cache
def _tagger(settings: Settings, source: Source) -> Tagger:
    options = TaggerOptions(
        folder=settings.home / "knowledge",
        download=settings.download_knowledge,
        device=Device.choose(settings.device).name,
        entity_model=settings.entity_model,
        stanza_models=settings.stanza_models and settings.home / settings.stanza_models.expanduser(),
    )
    tagger = load_tagger(source, options)
    if source != "sentiment":  # the others run in PyTorch
        limit_torch_threads()
    return tagger
