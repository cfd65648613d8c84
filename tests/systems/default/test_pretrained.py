"""The large recipe, with tiny randomly initialized encoders."""

import string

import numpy as np
import pytest
import tokenizers
import torch
import toy
import transformers

import postil
from postil.pipeline.batch import TokenBatch
from postil.systems.default.config import PretrainedConfig
from postil.systems.default.export_transformer import export_pretrained_encoder
from postil.systems.default.inference.transformer import MAX_SUBWORDS

SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]
CHARS = string.ascii_lowercase + "î.λ"
SUBWORDS = [*SPECIAL_TOKENS, "di", "##ant", *CHARS, *(f"##{char}" for char in CHARS)]
TEXT = "di baro funet zem gasto. di baldir hulant."


def save_encoder(directory, model_type):
    vocabulary = {subword: index for index, subword in enumerate(SUBWORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="<unk>"))
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("</s>", 2), ("<s>", 0))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(directory)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(SUBWORDS), num_hidden_layers=4, initializer_range=0.15, **sizes
    )
    torch.manual_seed(0)
    encoder = transformers.AutoModel.from_config(config).eval()
    for parameter in encoder.parameters():  # With zero biases, an omitted one would not show.
        parameter.data += 0.1 * torch.randn_like(parameter)
    encoder.save_pretrained(directory)
    return encoder


def train_large(directory, toy_corpus, **options):
    """Train with the encoder in `directory / "encoder"`."""
    keys = f"model = '{directory / 'encoder'}', layers = 3, averaged = 2, hint_size = 8, epochs = 4"
    (directory / "large.toml").write_text(f'base = "large"\npretrained = {{{keys}}}\n{toy.RECIPE}')
    corpus, dev = toy_corpus / "test.tsv", toy_corpus / "dev.tsv"
    return postil.train(corpus, dev, recipe=directory / "large.toml", quiet=True, **options)


@pytest.fixture(scope="module")
def model_path(toy_corpus, tmp_path_factory):
    """A large model whose encoder directory no longer exists."""
    directory = tmp_path_factory.mktemp("large")
    save_encoder(directory / "encoder", "xlm-roberta")
    train_large(directory, toy_corpus, output=directory / "large.postil")
    (directory / "encoder").rename(directory / "moved")
    return directory / "large.postil"


@pytest.mark.parametrize("model_type", ["bert", "xlm-roberta"])
@torch.no_grad()
def test_exported_transformer_matches_pytorch(model_type, tmp_path):
    encoder, forms = save_encoder(tmp_path, model_type), ["di", "funant", "WÎP", "."]
    keys = {"layers": 3, "averaged": 2, "hint_size": 8, "word_dropout": 0.0, "epochs": 1.0}
    config = PretrainedConfig(model=str(tmp_path), **keys)
    batch = TokenBatch.from_forms(forms, np.array([4]))
    transformer = export_pretrained_encoder(config, batch).transformer
    window = tuple(map(transformer.tokenize_form, forms))
    expected_subwords = [["di"], ["f", "##u", "##n", "##ant"], ["w", "##î", "##p"], ["."]]
    assert [[SUBWORDS[index] for index in word] for word in window] == expected_subwords
    ids = torch.tensor([[0, *(index for word in window for index in word), 2]])
    layers = encoder(ids, output_hidden_states=True).hidden_states
    words = ((layers[2] + layers[3]) / 2)[0, 1:-1].split([*map(len, window)])
    ((_, actual),) = transformer.embed([window])
    np.testing.assert_allclose(actual, [word.mean(0).numpy() for word in words], atol=0.15)


@pytest.mark.filterwarnings("ignore::postil.errors.FitWarning")
def test_large_model_result_is_independent_of_batch(model_path):
    sentences = [[row[0] for row in sentence] for sentence in toy.generate_sentences(30, 9)]
    sentences += [["baldir" * 9] * 150, ["λ", "<s>", "\u200b", "漢字"]]

    def annotate(model, batch):
        """Tag without the language check, which caps the confidences of a foreign text."""
        inputs = [postil.Sentence(list(map(postil.Token, forms))) for forms in batch]
        return [token for sentence in model.annotator.annotate(inputs) for token in sentence]

    together, model = annotate(postil.load(model_path), sentences), postil.load(model_path)
    separate = [token for sentence in sentences for token in annotate(model, [sentence])]
    assert [token.analyses for token in together] == [token.analyses for token in separate]
    assert [t.confidence for t in together] == pytest.approx([t.confidence for t in separate])


def test_tokenize_form_truncates_long_word_in_middle(model_path):
    transformer = postil.load(model_path).annotator.system.pretrained_encoder.transformer
    subwords = [SUBWORDS[index] for index in transformer.tokenize_form("b" + "o" * 30 + "ant")]
    assert (len(subwords), subwords[0], subwords[-1]) == (MAX_SUBWORDS, "b", "##ant")


def test_large_model_needs_only_tokenizers_to_tag(model_path, run_postil):
    arguments, missing = ("tag", "-m", model_path), ("torch", "onnx", "transformers")
    assert "zem\tPREP+ART" in run_postil(*arguments, stdin=TEXT, without=missing).stdout
    result = run_postil(*arguments, stdin=TEXT, without=["tokenizers"])
    assert (result.returncode, "'.[large]'" in result.stderr) == (1, True)


def test_large_model_fine_tunes_without_encoder_directory(model_path, toy_corpus):
    model = postil.train(toy_corpus / "dev.tsv", from_model=model_path, quiet=True)
    assert model.annotator.system.pretrained_encoder
    assert postil.evaluate(model, toy_corpus / "train.tsv").scores["tag"]["all"] > 95


def test_train_with_missing_or_unsupported_encoder_raises_input_error(toy_corpus, tmp_path):
    with pytest.raises(postil.InputError, match=r"(?s)encoder: Cannot load.*pretrained\.model"):
        train_large(tmp_path, toy_corpus)
    transformers.AutoConfig.for_model("gpt2").save_pretrained(tmp_path / "encoder")
    with pytest.raises(postil.InputError, match="Unsupported model type gpt2"):
        train_large(tmp_path, toy_corpus)


def remove_tokenizer(directory):
    for path in directory.glob("*token*"):
        path.unlink()


def truncate_weights(directory):
    path = directory / "model.safetensors"
    path.write_bytes(path.read_bytes()[:20_000])


def add_untrained_layer(directory):
    transformers.AutoConfig.from_pretrained(directory, num_hidden_layers=5).save_pretrained(
        directory
    )


@pytest.mark.parametrize("model_type", ["bert", "xlm-roberta"])
@pytest.mark.parametrize("damage", [remove_tokenizer, truncate_weights, add_untrained_layer])
def test_train_with_incomplete_encoder_raises_input_error(toy_corpus, tmp_path, model_type, damage):
    save_encoder(tmp_path / "encoder", model_type)
    damage(tmp_path / "encoder")
    with pytest.raises(postil.InputError, match="encoder: Cannot load"):
        train_large(tmp_path, toy_corpus)
