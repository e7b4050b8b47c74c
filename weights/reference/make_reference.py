"""Writes a reference file for `versus verify`, from any checkpoint or run.

pip install torch transformers
python make_reference.py MODEL OUT.safetensors [--text TEXT ...] [--small]
"""

import argparse

import torch
from safetensors.torch import save_file
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

TEXTS = ["This camera focuses faster than my old one, even at night.", "Tea is no worse than coffee."]
IGNORED = -100


def load(name):
    """The model under its language-model head if the checkpoint has one, and bare otherwise."""
    model, report = AutoModelForMaskedLM.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    if report["missing_keys"]:
        model = AutoModel.from_pretrained(name, dtype=torch.float32)
    return model.eval()


def has_head(model):
    return model.get_output_embeddings() is not None


def label_some(inputs, mask_id):
    """Masks and labels every third real token."""
    ids = inputs["input_ids"]
    chosen = inputs["attention_mask"].bool() & (torch.arange(ids.shape[1]) % 3 == 2)
    return {**inputs, "input_ids": ids.masked_fill(chosen, mask_id), "labels": ids.masked_fill(~chosen, IGNORED)}


def expected(model, inputs):
    output = model(**inputs, output_hidden_states=True)
    tensors = {f"hidden_states.{i}": states for i, states in enumerate(output.hidden_states)}
    tensors["last_hidden_state"] = output.hidden_states[-1]
    if has_head(model):
        model.zero_grad()
        output.loss.backward()
        tensors |= {"logits": output.logits, "loss": output.loss} | gradients(model)
    return tensors


def gradients(model):
    return {f"grad.{name}": weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


def is_small(name):
    return name in ("loss", "last_hidden_state") or "LayerNorm" in name or "layer_norm" in name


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
    inputs = dict(tokenizer(args.text or TEXTS, padding=True, truncation=True, return_tensors="pt"))
    if has_head(model):
        inputs = label_some(inputs, tokenizer.mask_token_id)
    tensors = {name: value for name, value in expected(model, inputs).items() if is_small(name) or not args.small}
    save(inputs | tensors, args.out)


if __name__ == "__main__":
    main()
