"""Writes a reference file for `versus verify`, from any checkpoint or run. PyTorch computes it in float64.

pip install torch transformers
python make_reference.py MODEL OUT.safetensors [--text TEXT ...] [--small]
"""

import argparse

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

TEXTS = ["This camera focuses faster than my old one, even at night.", "Tea is no worse than coffee."]
IGNORED = -100


def load(name):
    """The model under its language-model head if the checkpoint has one, and bare otherwise."""
    is_masked = AutoConfig.from_pretrained(name).model_type in ("bert", "roberta")
    with_head = AutoModelForMaskedLM if is_masked else AutoModelForCausalLM
    model, report = with_head.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    if report["missing_keys"]:
        model = AutoModel.from_pretrained(name, dtype=torch.float32)
    return model.eval()


def has_head(model):
    return model.get_output_embeddings() is not None


def label_some(inputs, mask_id):
    """Labels every third real token, and masks it if the model has a mask token."""
    ids = inputs["input_ids"]
    chosen = inputs["attention_mask"].bool() & (torch.arange(ids.shape[1]) % 3 == 2)
    masked = ids if mask_id is None else ids.masked_fill(chosen, mask_id)
    return {**inputs, "input_ids": masked, "labels": ids.masked_fill(~chosen, IGNORED)}


def exact_loss(model, logits, labels):
    """transformers' loss, without its cast of GPT-2's logits to float32."""
    if model.config.model_type == "gpt2":
        logits, labels = logits[:, :-1], labels[:, 1:]
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def expected(model, inputs):
    output = model(**inputs, output_hidden_states=True)
    tensors = {f"hidden_states.{i}": states for i, states in enumerate(output.hidden_states)}
    tensors["last_hidden_state"] = output.hidden_states[-1]
    if has_head(model):
        model.zero_grad()
        loss = output.loss if model.dtype == torch.float32 else exact_loss(model, output.logits, inputs["labels"])
        torch.testing.assert_close(loss.float(), output.loss.float(), rtol=1e-4, atol=1e-4)
        loss.backward()
        tensors |= {"logits": output.logits, "loss": loss} | gradients(model)
    return tensors


def gradients(model):
    return {f"grad.{name}": weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


def is_small(name):
    return name in ("loss", "last_hidden_state") or any(part in name for part in ("LayerNorm", "layer_norm", ".ln_"))


def save(tensors, path, metadata=None):
    save_file({name: value.detach().contiguous().clone() for name, value in tensors.items()}, path, metadata)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a hub id or a folder")
    parser.add_argument("out")
    parser.add_argument("--text", action="append", help="a row of the batch; may be repeated")
    parser.add_argument("--small", action="store_true", help="only the loss, last hidden state and layernorm gradients")
    args = parser.parse_args()

    model, tokenizer = load(args.model), AutoTokenizer.from_pretrained(args.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = dict(tokenizer(args.text or TEXTS, padding=True, truncation=True, return_tensors="pt"))
    if has_head(model):
        inputs = label_some(inputs, tokenizer.mask_token_id)
    tensors = expected(model.double(), inputs)
    kept = {name: value.float() for name, value in tensors.items() if is_small(name) or not args.small}
    save(inputs | kept, args.out, {"computed_in": "float64"})


if __name__ == "__main__":
    main()
