"""The response bodies of the review API."""

import os
from pathlib import Path
from typing import Any

from postil.document import Analyses, Sentence, Token
from postil.fields import LEMMA_METADATA_FIELDS
from postil.formats.registry import FORMATS
from postil.models.model import Model
from postil.models.output_fields import has_field
from postil.review.database import Setting
from postil.review.predictions import derive_fields
from postil.review.realignment import OrphanedDecision
from postil.review.session import Choice, Review
from postil.review.sources import ProjectFile
from postil.review.words import Word, parse_labels

Json = dict[str, Any]

_MAX_CONCORDANCE_LINES, _MAX_VARIANTS, _MAX_ORPHANS = 25, 24, 500


def build_status(review: Review) -> Json:
    """Return what the page polls for. It does not wait for a running transaction."""
    return {"revision": review.project.revision, "finetuning": review.finetuner.status._asdict()}


def build_state(review: Review, queue_size: int) -> Json:
    with review.project.begin_read():
        progress, orphans = review.get_progress(), review.list_orphans()
        tracker, is_finetuned = review.tracker, review.project.get_setting(Setting.IS_FINETUNED)
        return build_status(review) | {
            "name": _format_path(tracker.path.name),
            "is_directory": tracker.is_directory,
            "model": _format_path(review.predictor.base_path.stem),
            "finetuned_model": is_finetuned and _format_path(review.predictor.finetuned_path),
            "files": list(map(_serialize_file, review.list_files())),
            "reviewed_count": progress.reviewed_count,
            "unreviewed_count": progress.unreviewed_count,
            "expected_error_count": round(progress.expected_error_count),
            "undo": progress.undo and progress.undo._asdict(),
            "redo": progress.redo and progress.redo._asdict(),
            "queue": [
                serialize_word(item.word) | {"similar_count": item.similar_count}
                for item in review.queue(queue_size)
            ],
            "source_warnings": [
                {
                    "file_name": _format_path(name),
                    "message": message,
                    "is_missing": name in tracker.missing_names,
                }
                for name, message in tracker.warnings.items()
            ],
            "language_warnings": review.list_language_warnings(),
            "conflict_ids": [word.id for word in review.list_conflicts()],
            "orphan_count": len(orphans),
            "orphans": [_serialize_record(orphan) for orphan in orphans[:_MAX_ORPHANS]],
        }


def serialize_word(word: Word) -> Json:
    return {
        "id": word.id,
        "revision": word.revision,
        "form": word.form,
        "ref": word.ref,
        "file_id": word.file_id,
        "sentence_index": word.sentence_index,
        "space_after": bool(word.space_after),
        "parts": _serialize_parts(word.analyses),
        "status": word.status,
        "confidence": round(word.confidence, 3),
    }


def build_word_detail(review: Review, word_id: int) -> Json:
    with review.project.begin_read():
        word, model = review.get_word(word_id), review.predictor.model
        count, occurrences = review.build_concordance(word.form, _MAX_CONCORDANCE_LINES)
        _, following = review.get_context(word, 1)
        variants, suggester = review.list_variants(word), review.predictor.suggester
        return build_context(review, word) | {
            "page_index": review.get_page_index(word),
            "line": word.line,
            "lemma_source": word.lemma_source,
            "next_word": serialize_word(following[0]) if following else None,
            **_look_up_headword(model, word),
            "description": _describe_tag(model, word.analyses),
            "choices": [
                _serialize_record(choice) | {"description": _describe_tag(model, choice.analyses)}
                for choice in review.list_choices(word)
            ],
            "tag_warnings": suggester.describe_unknown_tags(parse_labels(word.reviewed_labels)),
            "variant_count": len(variants),
            "variants": [variant._asdict() for variant in variants[:_MAX_VARIANTS]],
            "occurrence_count": count,
            "concordance": [build_context(review, other) for other in occurrences],
        }


def build_context(review: Review, word: Word) -> Json:
    """Return `word` with the text to its left and right."""
    left, right = (
        "".join(other.form + " " * other.space_after for other in side)
        for side in review.get_context(word)
    )
    return serialize_word(word) | {"left": left, "right": " " * word.space_after + right}


def _describe_tag(model: Model, analyses: Analyses) -> str:
    return model.tag_mapping.describe_tag(analyses) if model.tag_mapping else ""


def _look_up_headword(model: Model, word: Word) -> Json:
    token = Token(word.form, word.analyses, context_only=word.is_context)
    if fields := [field for field in LEMMA_METADATA_FIELDS if has_field(model, field)]:
        list(derive_fields(iter([Sentence([token])]), model, fields))
    return {field: getattr(token, field) for field in fields}


def _format_path(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _serialize_file(file: ProjectFile) -> Json:
    return {
        "id": file.id,
        "name": file.name,
        "fields": file.label_fields,
        "has_part_forms": FORMATS[file.format].has_editable_parts,
        "page_count": len(file.page_starts),
    }


def _serialize_record(record: Choice | OrphanedDecision) -> Json:
    values = record._asdict()
    values["parts"] = _serialize_parts(values.pop("analyses"))
    return values


def _serialize_parts(analyses: Analyses) -> list[dict[str, str]]:
    return [part.to_dict() for part in analyses]
