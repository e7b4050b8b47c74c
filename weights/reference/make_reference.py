"""Writes a reference file for `versus verify`, from any checkpoint, adapter or run. PyTorch computes it in float64.

pip install torch transformers peft
python make_reference.py MODEL OUT.safetensors [--text TEXT ...] [--small]
"""

import argparse
import json
import re
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import cached_file

sys.path.append(str(Path(__file__).parent.parent))
from predict_cort import Cort, record_of

TEXTS = ["This camera focuses faster than my old one, even at night.", "Tea is no worse than coffee."]
IGNORED = -100
DECODERS = ("gpt2", "llama")
# The modules whose output is the residual stream, by the end of their names.
OUTPUTS = r"(^embeddings|word_embedding|embed_tokens|\.rel_attn|\.ff|\d\.attention|\d\.output|^ln_f|^norm)$"
# Other places, by the module that has the stream as its input or its output.
BEFORE = {"ln_2": "attn", "post_attention_layernorm": "self_attn"}
AFTER = {"sa_layer_norm": "attention", "output_layer_norm": "ffn"}


def load(name):
    """The model under the head that the checkpoint has, with any adapter merged, and its tokenizer."""
    adapter = cached_file(name, "adapter_config.json", _raise_exceptions_for_missing_entries=False)
    peft = json.loads(Path(adapter).read_text()) if adapter else {}
    base = name if Path(name, "config.json").exists() else peft.get("base_model_name_or_path", name)
    labelled = Path(name, "classifier_config.json")
    config = AutoConfig.from_pretrained(labelled if labelled.exists() else base)
    if peft.get("task_type") == "SEQ_CLS" or str(config.architectures).endswith("SequenceClassification']"):
        kind = transformers.AutoModelForSequenceClassification
    elif config.model_type in (*DECODERS, "xlnet"):
        kind = transformers.AutoModelForCausalLM
    else:
        kind = transformers.AutoModelForMaskedLM
    model, report = kind.from_pretrained(
        base, config=config, dtype=torch.float64, output_loading_info=True, ignore_mismatched_sizes=bool(adapter)
    )
    if peft.get("task_type") == "FEATURE_EXTRACTION" or (report["missing_keys"] and peft.get("task_type") != "SEQ_CLS"):
        model = AutoModel.from_pretrained(base, dtype=torch.float64)
    if adapter:
        from peft import PeftModel

        model = PeftModel.from_pretrained(model, name).merge_and_unload()
    return model.eval().requires_grad_(), AutoTokenizer.from_pretrained(base)


def has_head(model):
    return model.get_output_embeddings() is not None


def label_some(inputs, mask_id):
    """Labels every third real token, and masks it if the model has a mask token."""
    ids = inputs["input_ids"]
    real = inputs["attention_mask"].bool()
    # A decoder scores a label from the token before it.
    chosen = real & real.roll(1, 1) & (torch.arange(ids.shape[1]) % 3 == 2)
    masked = ids if mask_id is None else ids.masked_fill(chosen, mask_id)
    return {**inputs, "input_ids": masked, "labels": ids.masked_fill(~chosen, IGNORED)}


def exact_loss(model, logits, labels):
    """transformers' loss, without its cast of a decoder's logits to float32."""
    if model.config.model_type in DECODERS:
        logits, labels = logits[:, :-1], labels[:, 1:]
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def watch(backbone, tensors):
    """Records the residual stream after the embeddings, each attention, each feed-forward and any final norm."""
    family = backbone.config.model_type

    def keeper(place, of_input=False):
        def keep(_module, inputs, output):
            states = inputs[0] if of_input else output[0] if isinstance(output, tuple) else output
            tensors[f"after.{place}"] = states.transpose(0, 1) if family == "xlnet" else states

        return keep

    hooks = []
    for name, module in backbone.named_modules():
        block, _, last = name.rpartition(".")
        if last in BEFORE or last in AFTER:
            keep = keeper(f"{block}.{(BEFORE | AFTER)[last]}", last in BEFORE)
        elif family in DECODERS and last.isdigit():
            keep = keeper(f"{name}.mlp")
        elif name == "drop":
            keep = keeper("wte")
        elif re.search(OUTPUTS, name) and not (family == "distilbert" and last == "attention"):
            keep = keeper(name)
        else:
            continue
        hooks.append(module.register_forward_hook(keep))
    return hooks


def expected(model, inputs, kept=None):
    """Without labels, gradients flow back from a seeded `grad_output`: on the logits, or else on the last states."""
    tensors = {}
    hooks = watch((model.model if isinstance(model, Cort) else model).base_model, tensors)
    output = model(**inputs)
    for hook in hooks:
        hook.remove()
    logits = output if isinstance(model, Cort) else output.get("logits")
    last = [*tensors.values()][-1]
    if kept is not None:
        tensors = {name: states.flatten(0, 1)[kept] for name, states in tensors.items()} | {"kept_tokens": kept}
    model.zero_grad()
    if "labels" in inputs:
        loss = output.loss if model.dtype == torch.float32 else exact_loss(model, logits, inputs["labels"])
        torch.testing.assert_close(loss.float(), output.loss.float(), rtol=1e-4, atol=1e-4)
        loss.backward()
        return tensors | {"loss": loss} | ({} if kept is not None else {"logits": logits}) | gradients(model)
    result = logits if logits is not None else last if kept is None else last.flatten(0, 1)[kept]
    upstream = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).to(result.dtype)
    if result is last:
        upstream *= inputs["attention_mask"][..., None]
    result.backward(upstream)
    return tensors | {"grad_output": upstream} | ({} if logits is None else {"logits": logits}) | gradients(model)


def gradients(model):
    if isinstance(model, Cort):
        return gradients(model.model) | {
            "grad.cort.classifier.weight": model.weight.grad,
            "grad.cort.classifier.bias": model.bias.grad,
        }
    return {f"grad.{name}": weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


def is_small(name, value, width):
    """Of the gradients: those of the norms, of the biases between them on the residual stream, and of a classifier."""
    if not name.startswith("grad.") or (".classifier." in name and value.numel() < width**2):
        return True
    return value.shape == (width,) and not re.search(r"query|key|value|[qkv]_lin", name)


def cort_inputs(model, texts):
    channels = [model.channel(text, "this", "that", "general") for text in texts]
    ids, types, read = ([torch.tensor(channel[i]) for channel in channels] for i in range(3))
    pad = torch.nn.utils.rnn.pad_sequence
    return {
        "input_ids": pad(ids, True, model.tokenizer.pad_token_id),
        "attention_mask": pad([torch.ones_like(row) for row in ids], True),
        "token_type_ids": pad(types, True),
        "head_tokens": torch.stack(read),
    }


def save(tensors, path, metadata=None):
    save_file({name: value.detach().contiguous().clone() for name, value in tensors.items()}, path, metadata)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a hub id or a folder")
    parser.add_argument("out")
    parser.add_argument("--text", action="append", help="a row of the batch; may be repeated")
    parser.add_argument("--small", action="store_true", help="only each row's last token, and a few gradients")
    args = parser.parse_args()

    record, texts = record_of(args.model), args.text or TEXTS
    settings = record.get("settings", {})
    if (record.get("task"), settings.get("method"), settings.get("without")) == ("cort", "cort", "nothing"):
        model = Cort(args.model, torch.float64)
        inputs, width = cort_inputs(model, texts), model.model.config.hidden_size
    else:
        model, tokenizer = load(args.model)
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        inputs = dict(tokenizer(texts, padding=True, truncation=True, return_tensors="pt"))
        width = model.config.hidden_size
        if has_head(model):
            inputs = label_some(inputs, tokenizer.mask_token_id)
        elif model.config.model_type in DECODERS:
            # A decoder's classifier finds the last token by this.
            model.config.pad_token_id = tokenizer.pad_token_id
    mask = inputs["attention_mask"]
    ends = (mask * torch.arange(mask.numel()).view_as(mask)).amax(1)
    tensors = expected(model, inputs, ends if args.small else None)
    tensors = {name: value for name, value in tensors.items() if not args.small or is_small(name, value, width)}
    stored = {name: value.float() if value.is_floating_point() else value for name, value in tensors.items()}
    save(inputs | stored, args.out, {"computed_in": "float64"})


if __name__ == "__main__":
    main()
