"""Texts with their knowledge tags: from the database where they are stored, else from the taggers."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Self

from pcl.chunks import chunks
from pcl.config.settings import Settings
from pcl.db import tags as stored_tags
from pcl.knowledge import Tagger, TaggerOptions, load_tagger, tag_each
from pcl.models.device import Device
from pcl.progress import progress
from pcl.records.errors import InputError, SourceUnavailableError
from pcl.records.labels import Label
from pcl.records.tags import Document, Source, Tag
from pcl.services.workspace import Workspace
from pcl.text.canonical import canonical
from pcl.text.words import digest

log = logging.getLogger(__name__)

_TEXTS_A_TRANSACTION = 256


class Tagging:
    """Gives tags from exactly the tagger versions it was made with."""

    def __init__(self, workspace: Workspace, versions: Mapping[Source, str], *, store: bool = True) -> None:
        self.workspace = workspace
        self.versions = dict(versions)
        self.store = store
        self.tagged = self.failed = 0

    @classmethod
    def installed(cls, workspace: Workspace, sources: Iterable[Source]) -> Self:
        """With the taggers that the settings name."""
        return cls(workspace, {source: _tagger(workspace.settings, source).version for source in sources})

    def documents(self, texts: Sequence[str]) -> list[Document | str]:
        """For each text its document, or why it could not be tagged."""
        by_source = {source: self._tags(source, texts) for source in self.versions}
        documents: list[Document | str] = []
        for row, text in enumerate(texts):
            results = {source: found[row] for source, found in by_source.items()}
            tags = {source: result for source, result in results.items() if not isinstance(result, str)}
            failures = [f"tagging {source} failed: {results[source]}" for source in results.keys() - tags]
            documents.append(min(failures) if failures else Document(text, tags))
        return documents

    def whole_documents(self, texts: Sequence[str]) -> list[Document]:
        """For work that can't leave a text out."""
        documents = []
        for text, document in zip(texts, self.documents(texts), strict=True):
            if isinstance(document, str):
                raise InputError(f"The paragraph {text[:60]!r} can't be used: {document}")
            documents.append(document)
        return documents

    def taggable(self, labels: Sequence[Label]) -> list[Label]:
        """Tag labelled paragraphs, and leave out those that fail."""
        kept = []
        with progress("Tagging labels", len(labels) if self.versions else 0, "paragraphs") as bar:
            for part in chunks(labels, _TEXTS_A_TRANSACTION):
                for label, document in zip(part, self.documents([label.text for label in part]), strict=True):
                    if isinstance(document, str):
                        log.warning("Left out label %s: %s", label.key, document)
                    else:
                        kept.append(label)
                bar.update(len(part))
        return kept

    def _tags(self, source: Source, texts: Sequence[str]) -> list[list[Tag] | str]:
        db, version = self.workspace.db, self.versions[source]
        results: list[list[Tag] | str] = []
        for part in chunks(((digest(text), text) for text in texts), _TEXTS_A_TRANSACTION):
            with db.read() as connection:
                known = stored_tags.load(connection, source, version, dict(part))
            fresh = self._tag(source, {key: text for key, text in part if key not in known})
            failed = sum(isinstance(result, str) for result in fresh.values())
            self.tagged, self.failed = self.tagged + len(fresh) - failed, self.failed + failed
            if fresh and self.store:
                with db.write() as connection:
                    stored_tags.store(connection, source, version, fresh)
            results += [known[key] if key in known else fresh[key] for key, _ in part]
        return results

    def _tag(self, source: Source, texts: dict[str, str]) -> dict[str, list[Tag] | str]:
        """Taggers read the canonical form, so that typography can't change a tag."""
        if not texts:
            return {}
        tagger = _tagger(self.workspace.settings, source)
        if tagger.version != self.versions[source]:
            raise SourceUnavailableError(
                f"The model learnt {source} from the tagger {self.versions[source]}, but the settings give "
                f"{tagger.version}. Bring that tagger back, or train again with `pcl train`."
            )
        forms = [canonical(text) for text in texts.values()]
        return {
            key: found if isinstance(found, str) else [form.to_original(tag) for tag in found]
            for key, form, found in zip(texts, forms, tag_each(tagger, [f.text for f in forms]), strict=True)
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
    return load_tagger(source, options)
