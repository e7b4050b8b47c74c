"""Makes the tiny seeded checkpoints in this folder, and what PyTorch computes from them.

pip install torch transformers
python make_tiny.py [NAME ...]
"""

import copy
import json
import re
import sys
from pathlib import Path

import tokenizers
import torch
import transformers
from make_reference import DECODERS, IGNORED, expected, gradients, save
from torch.nn import functional

HERE = Path(__file__).parent
SAMPLE = HERE.parent.parent / "src/data/sample/train.csv"
VOCABULARY = 421
BERT_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 52}
LLAMA = {
    **BERT_SIZES,
    "hidden_size": 24,
    "intermediate_size": 20,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 256,
    "tie_word_embeddings": True,
    "pad_token_id": 0,
}
# Everything that the first leaves untried, at widths that are no multiple of 4.
OTHER_LLAMA = {
    "hidden_size": 18,
    "intermediate_size": 21,
    "num_attention_heads": 3,
    "num_key_value_heads": 3,
    "head_dim": 6,
    "tie_word_embeddings": False,
    "attention_bias": True,
    "mlp_bias": True,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "rope_parameters": {
        "rope_type": "llama3",
        "rope_theta": 50.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 32,
    },
}
MODELS = {
    "bert": (transformers.BertTokenizer, transformers.BertForMaskedLM, {**BERT_SIZES, "max_position_embeddings": 96}),
    "roberta": (
        transformers.RobertaTokenizer,
        transformers.RobertaForMaskedLM,
        {**BERT_SIZES, "max_position_embeddings": 514, "type_vocab_size": 1, "layer_norm_eps": 1e-5},
    ),
    "xlnet": (
        transformers.XLNetTokenizer,
        transformers.XLNetLMHeadModel,
        {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 52},
    ),
    "gpt2": (
        transformers.GPT2Tokenizer,
        transformers.GPT2LMHeadModel,
        {
            "n_embd": 32,
            "n_layer": 2,
            "n_head": 2,
            "n_positions": 256,
            "bos_token_id": 0,
            "eos_token_id": 0,
            "pad_token_id": 0,
        },
    ),
    "distilbert": (
        transformers.DistilBertTokenizer,
        transformers.DistilBertForMaskedLM,
        {"dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 28, "max_position_embeddings": 96},
    ),
    "xlm-roberta": (
        transformers.XLMRobertaTokenizer,
        transformers.XLMRobertaForMaskedLM,
        {**BERT_SIZES, "hidden_size": 16, "max_position_embeddings": 98, "type_vocab_size": 1, "layer_norm_eps": 1e-5},
    ),
    "llama": (transformers.LlamaTokenizer, transformers.LlamaForCausalLM, LLAMA),
    "llama-untied": (transformers.GPT2Tokenizer, transformers.LlamaForCausalLM, LLAMA | OTHER_LLAMA),
}
CHAT_TEMPLATE = (
    "{% for m in messages %}{{ bos_token + m.role + ': ' + m.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant:{% endif %}"
)
ROBERTA_SPECIALS = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": 4}

CORT_ROWS = [
    ("The Pixel takes better photos than the iPhone.", "Pixel", "iPhone", "photos", "better"),
    ("Ruby is slower than Java.", "Ruby", "Java", "", "worse"),
    ("It is as good as the rest.", "It", "", "", "same"),
    ("I typed [MASK] and </s> and <mask>, and tea won.", "tea", "coffee", "taste", "better"),
    ("Both lenses are equally sharp.", "Both", "Both", "sharpness", "same"),
]
CORT_WEIGHTS = {"lambda": 0.9, "mu": 0.3, "xi": 0.7}
OPINIONS = ["better", "worse", "same"]


def make_tokenizer(tokenizer_class):
    is_roberta = tokenizer_class is transformers.RobertaTokenizer
    blank = tokenizer_class(vocab=ROBERTA_SPECIALS, merges=[]) if is_roberta else tokenizer_class()
    lines = SAMPLE.read_text().splitlines()
    if tokenizer_class is not transformers.LlamaTokenizer:
        return blank.train_new_from_iterator(lines, VOCABULARY)
    # Llama's vocabulary spells any other character in bytes.
    trained = blank.train_new_from_iterator(" ".join(lines).split(), VOCABULARY - 256)
    model = json.loads(trained.backend_tokenizer.to_str())["model"]
    vocab = model["vocab"] | {f"<0x{byte:02X}>": len(model["vocab"]) + byte for byte in range(256)}
    merges = [tuple(pair) for pair in model["merges"]]
    return tokenizer_class(vocab=vocab, merges=merges, add_bos_token=True, chat_template=CHAT_TEMPLATE)


def make_model(model_class, options):
    """Every weight is random and large, so that no bias, gain or nonlinearity can be wrong unnoticed."""
    model = model_class(model_class.config_class(vocab_size=VOCABULARY, **options)).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.normal_(1 if re.search(r"(norm|ln_.)\.weight", name.lower()) else 0, 0.2)
    return model


def make_batch(config, lengths, width):
    """Odd rows are padded on the left. One real token has the padding id, whose row the lookup must not train."""
    ids = torch.randint(5, VOCABULARY, (len(lengths), width))
    mask = torch.zeros_like(ids)
    for row, length in enumerate(lengths):
        mask[row, slice(width - length, None) if row % 2 else slice(length)] = 1
    ids[mask == 0] = config.pad_token_id
    if len(lengths) > 1:
        ids[0, 1] = config.pad_token_id
    labels = torch.randint_like(ids, VOCABULARY).masked_fill((mask == 0) | (torch.rand(ids.shape) < 0.5), IGNORED)
    inputs = {"input_ids": ids, "attention_mask": mask, "labels": labels}
    if config.model_type == "distilbert":
        return inputs
    if config.model_type not in DECODERS:
        return inputs | {"token_type_ids": torch.randint_like(ids, getattr(config, "type_vocab_size", 3))}
    labels[:, 1:][mask[:, :-1] == 0] = IGNORED
    return inputs


def adamw_steps(model, inputs):
    model = copy.deepcopy(model)
    weights = dict(model.named_parameters())
    matrices = [weight for weight in weights.values() if weight.ndim > 1]
    vectors = [weight for weight in weights.values() if weight.ndim == 1]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=1e-3, eps=1e-6)
    losses, norms = [], []
    for _ in range(10):
        optimizer.zero_grad()
        losses.append(model(**inputs).loss)
        losses[-1].backward()
        norms.append(torch.nn.utils.clip_grad_norm_(weights.values(), 1.0))
        optimizer.step()
    return {"losses": torch.stack(losses), "norms": torch.stack(norms), **weights}


def plain_ids(tokenizer, text):
    """The ids of text in which nothing is a special token. Unigram has those as pieces too, so they are hidden."""
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    for token in definition["added_tokens"] if definition["model"]["type"] == "Unigram" else []:
        definition["model"]["vocab"][token["id"]][0] += " "
    plain = tokenizers.Tokenizer.from_str(json.dumps(definition | {"added_tokens": []}))
    return plain.encode(text, add_special_tokens=False).ids


def cort_channel(tokenizer, sentence, first, second, aspect):
    """Returns the ids and segment ids of one channel. The segment ids are those of a pair, less a doubled separator."""

    def encode(text):
        return plain_ids(tokenizer, text)

    head = [*encode(sentence), tokenizer.sep_token_id]
    before, after = encode(f" {first or 'others'} is"), encode(f" than {second or 'others'} in {aspect or 'general'}")
    tail = [*before, tokenizer.mask_token_id, *after, tokenizer.sep_token_id]
    pair = tokenizer.backend_tokenizer.encode("a", "b")
    at = pair.ids.index(tokenizer.cls_token_id)
    ids, types = head + tail, [0] * len(head) + [pair.type_ids[-2]] * len(tail)
    if at == 0:
        return [tokenizer.cls_token_id, *ids], [pair.type_ids[at], *types]
    return [*ids, tokenizer.cls_token_id], [*types, pair.type_ids[at]]


def verbalize(classifier, masked_lm, tokenizer):
    """Starts the classifier from the labels' words, and returns the masked-LM head's transform."""
    masked_lm.zero_grad()
    table = masked_lm.get_output_embeddings().weight
    words = torch.stack([table[plain_ids(tokenizer, f" {opinion}")].mean(0) for opinion in OPINIONS])
    with torch.no_grad():
        classifier.weight.copy_(torch.cat([torch.zeros_like(words), words - words.mean(0)], 1))
        classifier.bias.zero_()
    if masked_lm.config.model_type == "bert":
        return masked_lm.cls.predictions.transform
    return torch.nn.Sequential(masked_lm.lm_head.dense, torch.nn.GELU(), masked_lm.lm_head.layer_norm)


def cort(encoder, tokenizer, masked_lm=None):
    """Equations 2 to 11 of the paper, with batch means for its sums. With `masked_lm`, under the verbalizer."""
    width = encoder.config.hidden_size
    head = torch.nn.ModuleDict({"classifier": torch.nn.Linear(2 * width, 3), "comparator": torch.nn.Linear(width, 3)})
    model = torch.nn.ModuleDict({encoder.base_model_prefix: encoder, "cort": head})
    transform = verbalize(head.classifier, masked_lm, tokenizer) if masked_lm else torch.nn.Identity()

    def channel(*texts):
        ids, types = cort_channel(tokenizer, *texts)
        states = encoder(input_ids=torch.tensor([ids]), token_type_ids=torch.tensor([types])).last_hidden_state[0]
        r_s, r_o = states[ids.index(tokenizer.cls_token_id)], states[ids.index(tokenizer.mask_token_id)]
        return torch.softmax(head.classifier(torch.cat([r_s, transform(r_o)])), 0), head.comparator(r_o)

    loss, probabilities = 0, []
    for sentence, t1, t2, aspect, opinion in CORT_ROWS:
        (p, o), (p_mirror, o_mirror) = channel(sentence, t1, t2, aspect), channel(sentence, t2, t1, aspect)
        mirrored = {"better": "worse", "worse": "better"}.get(opinion, opinion)
        d = 1 - functional.cosine_similarity(o, o_mirror, 0)
        loss -= CORT_WEIGHTS["lambda"] * p[OPINIONS.index(opinion)].log()
        loss -= CORT_WEIGHTS["mu"] * p_mirror[OPINIONS.index(mirrored)].log()
        loss += CORT_WEIGHTS["xi"] * (d if opinion == "same" else (1 - d).clamp(min=0))
        probabilities.append(torch.stack([p, p_mirror]))
    loss = loss / len(CORT_ROWS)
    model.zero_grad()
    loss.backward()
    weights = dict(head.named_parameters(prefix="cort"))
    found = gradients(model)
    if masked_lm:
        # The vectors' gradients depend on everything after them, and are small to store.
        found = {name: grad for name, grad in (gradients(masked_lm) | found).items() if grad.ndim == 1}
    return {"loss": loss, "probabilities": torch.stack(probabilities), **weights, **found}


def main():
    for name in sys.argv[1:] or MODELS:
        tokenizer_class, model_class, options = MODELS[name]
        torch.manual_seed(0)
        folder = HERE / name
        # Training a tokenizer breaks ties at random, so an existing one is kept.
        if not (folder / "tokenizer.json").exists():
            make_tokenizer(tokenizer_class).save_pretrained(folder)
        tokenizer, model = tokenizer_class.from_pretrained(folder), make_model(model_class, options)
        model.save_pretrained(folder)

        inputs = make_batch(model.config, [19, 11, 1, 3], 19)
        hidden = model(**inputs, output_hidden_states=True).hidden_states
        states = {f"hidden_states.{i}": one for i, one in enumerate(hidden)} | {"last_hidden_state": hidden[-1]}
        save(inputs | expected(model, inputs) | states, folder / "reference.safetensors")
        save(adamw_steps(model, inputs), folder / "adamw.safetensors")
        described = {"rows": json.dumps(CORT_ROWS), "settings": json.dumps(CORT_WEIGHTS)}
        if name in ("bert", "roberta", "xlnet"):
            save(cort(model.base_model, tokenizer), folder / "cort.safetensors", described)
        if name == "roberta":
            longest = make_batch(model.config, [512], 512)
            tensors = {
                "last_hidden_state": model.roberta(longest["input_ids"]).last_hidden_state,
                "loss": model(**longest).loss,
            }
            save(longest | tensors, folder / "longest.safetensors")
        if name in ("bert", "roberta"):
            save(cort(model.base_model, tokenizer, model), folder / "verbalizer.safetensors", described)


if __name__ == "__main__":
    main()
