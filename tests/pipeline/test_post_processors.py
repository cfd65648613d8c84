"""A new output field takes one entry in `fields.py` and one post-processor."""

import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import postil

FORMATS = ["tsv", "csv", "xlsx", "conllu", "jsonl", "tei", "cora", "folia"]
FIELDS = "pos,lemma,gloss"
GROUP_ENTRY = "    FieldSpec(GROUP,"
NEW_ENTRY = '    FieldSpec("gloss", FieldKind.TEXT, {"conllu": "Gloss", "tei": "gloss"}),\n'


class GlossPostProcessor:
    fields = ("gloss",)

    def apply(self, batch, predictions):
        glosses = [lemma.upper() for lemma in predictions.lemmas]
        predictions.columns["gloss"] = np.array(glosses, object)


def round_trip_glosses(model_path):
    """Return the (lemma, gloss) pairs that are read back from each format, new and patched."""
    model = postil.load(model_path)
    model.annotator = replace(model.annotator, extra_post_processors=[GlossPostProcessor()])
    tokens = model.tag("di baro funet", fields=FIELDS)
    results = {"python": [(token.lemma, token.gloss) for token in tokens]}

    def convert(document, format_name):
        document.write(output := io.BytesIO(), format_name)
        return postil.read(io.BytesIO(output.getvalue()), format_name)

    for name in FORMATS:
        source = postil.read(io.BytesIO(b"di\nbaro\nfunet\n"), "tokens")
        for mode, document in ("new", source), ("patched", convert(source, name)):
            (sentence,) = convert(model.annotate(document, fields=FIELDS), name)
            results[f"{mode} {name}"] = [(token.lemma, token.gloss) for token in sentence]
    return results


def test_new_field_with_one_entry_and_post_processor_reaches_every_format(toy_model, tmp_path):
    package = tmp_path / "postil"
    shutil.copytree(
        Path(postil.__file__).parent, package, ignore=shutil.ignore_patterns("*.postil")
    )
    source = (package / "fields.py").read_text("utf-8")
    (package / "fields.py").write_text(
        source.replace(GROUP_ENTRY, NEW_ENTRY + GROUP_ENTRY), "utf-8"
    )
    command = [sys.executable, __file__, str(toy_model)]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    process = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)
    expected = [["der", "DER"], ["baro", "BARO"], ["funen", "FUNEN"]]
    assert len(results) == 1 + 2 * len(FORMATS)
    assert results == dict.fromkeys(results, expected)


if __name__ == "__main__":
    print(json.dumps(round_trip_glosses(sys.argv[1])))
