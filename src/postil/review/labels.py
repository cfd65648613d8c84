"""Validation of a reviewer's labels against the file's format and the model's layers."""

import unicodedata
from collections.abc import Collection, Sequence

from postil.document import ANALYSIS_KEYS, Analyses, Analysis, join_labels, split_labels
from postil.errors import InputError
from postil.fields import LABEL_FIELDS, POS, UPOS
from postil.formats.registry import FORMATS
from postil.review.sources import ProjectFile
from postil.review.words import Word

MAX_PARTS = 8
MAX_LABEL_CHARACTERS = 200


def has_fixed_parts(word: Word, file: ProjectFile) -> bool:
    """Return whether the source has markup for each part of `word` that export cannot change."""
    return bool(word.input_part_forms) and not FORMATS[file.format].has_editable_parts


def clean_analyses(analyses: Sequence[Analysis]) -> Analyses:
    """Normalize the white space in typed `analyses`, and reject what a format could not hold."""
    if not 1 <= len(analyses) <= MAX_PARTS:
        raise InputError(f"A word has from 1 to {MAX_PARTS} parts, got {len(analyses)}.")
    parts = tuple(
        Analysis.from_dict({key: _clean_label(getattr(part, key)) for key in ANALYSIS_KEYS})
        for part in analyses
    )
    if not all(any(part.get_labels()) for part in parts):
        raise InputError("A part of the word has no labels.", "Fill it in, or remove it.")
    for field in LABEL_FIELDS if len(parts) > 1 else (POS, UPOS):
        has_labels = any(getattr(part, field) for part in parts)
        if has_labels and len(split_labels((POS,), (join_labels(parts, field),))) > len(parts):
            message = f"A + in {field} would be read as a further part of a contraction."
            raise InputError(message, "Add a part instead.")
    return parts


def _clean_label(label: str | None) -> str | None:
    text = " ".join((label or "").split())
    if len(text) > MAX_LABEL_CHARACTERS:
        raise InputError(f"A label has at most {MAX_LABEL_CHARACTERS} characters, got {len(text)}.")
    if any(unicodedata.category(char) in ("Cc", "Cs") or char in "\ufffe\uffff" for char in text):
        raise InputError(f"The label {text!a} has an invalid character.", "Type it again.")
    return text or None


def adapt_analyses(
    analyses: Analyses, word: Word, file: ProjectFile, model_fields: Collection[str]
) -> Analyses:
    """Return `analyses` as `word` can have them in `file`, or raise `InputError`.

    The word keeps the forms of its parts, and its labels in fields other than `model_fields`.
    """
    if word.is_context:
        raise InputError(f"'{word.form}' is in a passage that takes no labels.")
    current, input_forms = word.analyses, word.input_part_forms
    is_fixed = has_fixed_parts(word, file)
    takes_forms = FORMATS[file.format].has_editable_parts and len(analyses) > 1
    if is_fixed and len(analyses) != len(input_forms):
        message = f"The source divides '{word.form}' into {len(input_forms)} words."
        raise InputError(message, "Give each one analysis, or change the source.")
    parts = []
    for index, part in enumerate(analyses):
        old = current[index] if len(analyses) == len(current) else Analysis()
        labels = {
            field: getattr(part, field) or (None if field in model_fields else getattr(old, field))
            for field in file.label_fields
        }
        for field in model_fields:  # A writer can change a label, but cannot remove it.
            if not labels.get(field) and any(getattr(other, field) for other in current):
                raise InputError(f"The {field} of '{word.form}' is empty.", "Fill it in.")
        form = (part.form or old.form) if takes_forms else None
        parts.append(Analysis(**labels, form=input_forms[index] if is_fixed else form))
    forms = [part.form for part in parts]
    if takes_forms and not all(forms) and (any(forms) or input_forms or UPOS in file.label_fields):
        message = f"In {file.format} each part of a contraction is a word."
        raise InputError(message, "Give each part a form.")
    return tuple(parts)
