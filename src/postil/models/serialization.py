"""An annotator's archive entries, under explicit keys. Each system adds its own."""

from typing import Any

import numpy as np

from postil.errors import ModelError
from postil.fields import select_tag_layers
from postil.models.archive import ModelArchive
from postil.pipeline.annotator import Annotator
from postil.pipeline.calibration import Calibration
from postil.pipeline.lexicon import CorpusLexicon
from postil.pipeline.linking.linker import Linker
from postil.pipeline.orthography import Orthography
from postil.pipeline.system import SYSTEMS, ArchiveEntries, load_system
from postil.tagsets.tagset import Tagset
from postil.utils.ragged import downcast_integers
from postil.utils.string_index import PackedStrings


def build_entries(annotator: Annotator) -> dict[str, Any]:
    return {
        "tagset.json": annotator.tagset.to_dict(),
        "habits.json": annotator.orthography.to_dict(),
        "calibration.json": {
            "tag": annotator.tag_calibration.to_list(),
            "joint": annotator.joint_calibration.to_list(),
        },
        **build_lexicon_entries(annotator.lexicon),
        "linker.json": annotator.linker and annotator.linker.to_dict(),
        **annotator.system.to_archive_entries(),
    }


def build_lexicon_entries(lexicon: CorpusLexicon) -> dict[str, Any]:
    return {
        "lexicon/spellings.txt": "".join(f"{form}\n" for form in lexicon.folded_forms).encode(),
        "lexicon/lemmas.json": lexicon.lemmas,
        "lexicon/entry_counts.npy": downcast_integers(np.bincount(lexicon.entry_form_ids)),
        "lexicon/entry_lemmas.npy": downcast_integers(lexicon.entry_lemma_ids),
        "lexicon/entry_tags.npy": downcast_integers(lexicon.entry_tag_ids + 1),
        "lexicon/entry_tokens.npy": downcast_integers(lexicon.entry_counts),
        "lexicon/backwards.npy": lexicon.form_neighbours.orders[1],
        "lexicon/lemma_orders.npy": downcast_integers(lexicon.lemma_neighbours.orders),
    }


def load_annotator(archive: ModelArchive) -> Annotator:
    if (system := archive.card.system) not in SYSTEMS:
        message = f"This postil does not have the model's system, {system!r}."
        raise ModelError(message, "Upgrade postil.", archive.path)
    with archive.translate_errors():
        tagset = Tagset.from_dict(archive["tagset.json"])
        if tuple(tagset.layers) != select_tag_layers(archive.card.fields):
            raise ValueError("the card's fields differ from the tagset's layers")
        lexicon = load_lexicon(archive, tagset)
        calibrations, linker = archive["calibration.json"], archive["linker.json"]
        return Annotator(
            system=load_system(system, archive, tagset, lexicon),
            tagset=tagset,
            lexicon=lexicon,
            orthography=Orthography.from_dict(archive["habits.json"]),
            tag_calibration=Calibration.from_list(calibrations["tag"]),
            joint_calibration=Calibration.from_list(calibrations["joint"]),
            linker=linker and Linker.from_dict(linker),
        )


def load_lexicon(archive: ArchiveEntries, tagset: Tagset) -> CorpusLexicon:
    folded_forms = PackedStrings(archive["lexicon/spellings.txt"])
    form_ids = np.arange(len(folded_forms), dtype=np.int32)  # Also their sort order.
    rows = [archive[f"lexicon/entry_{name}.npy"] for name in ("lemmas", "tags", "tokens")]
    entry_form_ids = np.repeat(form_ids, archive["lexicon/entry_counts.npy"])
    entries = np.stack([entry_form_ids, *rows], dtype=np.int32)
    entries[2] -= 1
    return CorpusLexicon(
        folded_forms,
        archive["lexicon/lemmas.json"],
        entries,
        tagset,
        form_orders=np.stack([form_ids, archive["lexicon/backwards.npy"]]),
        lemma_orders=archive["lexicon/lemma_orders.npy"],
    )
