"""Export of a BERT-like transformer, from a model hub or a directory, to an int8 ONNX graph."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from torch import nn

from postil.errors import InputError, ModelError, PostilError, format_install_hint
from postil.nn.onnx_builder import CONTRIB_DOMAIN, TANH_RANGE, GraphBuilder
from postil.nn.quantization import quantize_matrix, to_numpy
from postil.pipeline.batch import TokenBatch
from postil.pipeline.onnx_session import OnnxSession
from postil.systems.default.config import PretrainedConfig
from postil.systems.default.inference.transformer import (
    MAX_SUBWORDS,
    WINDOW_WORDS,
    PretrainedEncoder,
    Transformer,
)

MODEL_TYPES = "bert", "camembert", "roberta", "xlm-roberta"
SAMPLED_WINDOW_COUNT = 100


def export_pretrained_encoder(config: PretrainedConfig, corpus: TokenBatch) -> PretrainedEncoder:
    """Export `config.model` for the scripts of `corpus`, and standardize its output on it."""
    tokenizer, model = _load_pretrained(config.model, corpus.unique_forms)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    session = _export_model(model, _select_subwords(tokenizer, corpus.unique_forms), config)
    transformer = Transformer(tokenizer.to_str().encode(), session)
    windows, _ = transformer.tokenize_batch(corpus)
    sample = windows[:: max(1, len(windows) // SAMPLED_WINDOW_COUNT)]
    states = np.concatenate([states for _, states in transformer.embed(sample)])
    return PretrainedEncoder(transformer, np.stack([states.mean(0), states.std(0) + 1e-6]))


def _load_pretrained(name: str, forms: list[str]) -> tuple[Any, Any]:
    try:
        import transformers
    except ModuleNotFoundError as error:
        message = "pretrained.model needs transformers, which is not installed."
        raise ModelError(message, format_install_hint("train")) from error
    # It would report the language-model head as unused.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not _is_supported(config):
            message = f"Unsupported model type {config.model_type}, or a nonstandard variant of it."
            hint = f"Set pretrained.model to an encoder of type {', '.join(MODEL_TYPES)}."
            raise InputError(message, hint, name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
        # transformers initializes missing weights at random. The pooler is not exported.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
        _check_tokenizer(tokenizer.backend_tokenizer, tokenizer.unk_token_id, config, forms)
    except PostilError:
        raise
    except Exception as error:  # Each weight format has its own exception classes.
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        hint = 'Go online, or set pretrained.model to a complete model directory, or "" for none.'
        raise InputError(f"Cannot load the pretrained encoder: {reason}.", hint, name) from error
    return tokenizer.backend_tokenizer, model


def _check_tokenizer(tokenizer: Any, unknown_id: int | None, config: Any, forms: list[str]) -> None:
    """Raise ValueError unless `tokenizer` belongs to the model and covers most of `forms`."""
    # Without tokenizer files, transformers builds a tokenizer of only the special tokens.
    size = tokenizer.get_vocab_size()
    if not config.vocab_size / 2 < size <= config.vocab_size:
        raise ValueError(f"its tokenizer has {size} subwords, expected {config.vocab_size}")
    encodings = [tokenizer.encode(form, add_special_tokens=False) for form in forms[:1000]]
    if sum(set(encoding.ids) <= {unknown_id} for encoding in encodings) > len(encodings) / 2:
        raise ValueError("its tokenizer maps most of the corpus's forms to the unknown token")


def _is_supported(config: Any) -> bool:
    return bool(
        config.model_type in MODEL_TYPES
        and config.hidden_act == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and config.max_position_embeddings >= WINDOW_WORDS * MAX_SUBWORDS + 4
    )


def _select_subwords(tokenizer: Any, forms: Iterable[str]) -> list[int]:
    """Return the ids of the subwords in Latin script or in the scripts of `forms`."""

    def find_scripts(text: str) -> set[str]:
        return {unicodedata.name(c, "").partition(" ")[0] for c in set(text) if c.isalpha()}

    scripts = find_scripts("".join(forms)) | {"LATIN"}
    all_ids = range(tokenizer.get_vocab_size())
    return [index for index in all_ids if find_scripts(tokenizer.decode([index])) <= scripts]


def _export_model(model: Any, subword_ids: list[int], config: PretrainedConfig) -> OnnxSession:
    graph, embeddings = GraphBuilder([], {"pieces": np.int32}), model.embeddings
    table = to_numpy(embeddings.word_embeddings.weight)
    rows = np.full(len(table), len(subword_ids), np.int32)  # Other subwords share the mean.
    rows[subword_ids] = np.arange(len(subword_ids))
    graph.initializers |= quantize_matrix("words", np.vstack([table[subword_ids], table.mean(0)]))
    first_position = getattr(embeddings, "padding_idx", -1) + 1  # RoBERTa skips its padding id.
    positions = to_numpy(embeddings.position_embeddings.weight)[first_position:]
    positions = positions + to_numpy(embeddings.token_type_embeddings.weight)[0]
    offsets = graph.add_op("Slice", positions, [0], graph.add_op("Shape", "pieces", start=1), [0])
    words = graph.add_lookup("words", graph.add_op("Gather", rows, "pieces"))
    states = [_add_layer_norm(graph, embeddings.LayerNorm, words, offsets)]
    for layer in model.encoder.layer[: config.layer_count]:
        states.append(_add_layer(graph, layer, states[-1]))
    pooled = graph.add_mean(states[1:][-config.pooled_layer_count :])
    return graph.build({"states": (pooled, np.float32)})


def _add_layer(graph: GraphBuilder, layer: Any, states: str) -> str:
    attention, output = layer.attention.self, layer.attention.output
    attended = graph.add_op(
        "MultiHeadAttention",
        *_add_linears(graph, states, attention.query, attention.key, attention.value),
        num_heads=attention.num_attention_heads,
        domain=CONTRIB_DOMAIN,
    )
    (attended,) = _add_linears(graph, attended, output.dense)
    states = _add_layer_norm(graph, output.LayerNorm, states, attended)
    (hidden,) = _add_linears(graph, states, layer.intermediate.dense)
    hidden = graph.add_op("Gelu", hidden, domain=CONTRIB_DOMAIN)
    (hidden,) = _add_linears(graph, hidden, layer.output.dense)
    return _add_layer_norm(graph, layer.output.LayerNorm, states, hidden)


def _add_linears(graph: GraphBuilder, inputs: str, *layers: nn.Linear) -> list[str]:
    """Apply each of `layers`. Scaling per subword keeps results independent of the batch."""
    scales = graph.add_op("ReduceMax", graph.add_op("Abs", inputs), axes=[-1])
    scales = graph.add_op("Add", scales, np.array(1e-9, np.float32))
    quantized, outputs = graph.quantize(graph.add_op("Div", inputs, scales), TANH_RANGE), []
    for layer in layers:  # These weights are never read back, so their names only have to differ.
        name = f"linear_{len(graph.initializers)}"
        graph.initializers |= quantize_matrix(name, to_numpy(layer.weight).T)
        product = graph.add_op("Mul", graph.add_linear(name, quantized, TANH_RANGE, False), scales)
        outputs.append(graph.add_op("Add", product, to_numpy(layer.bias)))
    return outputs


def _add_layer_norm(graph: GraphBuilder, norm: nn.LayerNorm, residual: str, update: str) -> str:
    operands = graph.add_op("Add", residual, update), to_numpy(norm.weight), to_numpy(norm.bias)
    return graph.add_op("LayerNormalization", *operands, epsilon=norm.eps)
