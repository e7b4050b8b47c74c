"""The PyTorch half of bench/replay.mjs. It reads a run's settings and then its batches, and prints each step's loss."""

import json
import sys

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from transformers import AutoModel, AutoModelForCausalLM

OPINIONS = ["better", "worse", "same"]
OPPOSITE = torch.tensor([1, 0, 2])

run = json.loads(sys.stdin.readline())
settings, design = run["settings"], run.get("design")
# Evaluation mode turns the model's dropout off.
if design:
    body = AutoModel.from_pretrained(run["model"], add_pooling_layer=False).eval()
else:
    body = AutoModelForCausalLM.from_pretrained(run["model"]).eval().transformer
    body.wte.requires_grad_(not settings["freezeWords"])
own = {name: torch.Tensor(one["values"]).view(one["shape"]).requires_grad_() for name, one in run["own"].items()}
weights = {f"{body.base_model_prefix}.{name}": weight for name, weight in body.named_parameters()} | own
trained = [weight for weight in weights.values() if weight.requires_grad]


def states_of(sequences, types=None):
    """Each sequence's last hidden states. They run as one row under a block mask, which is faster than padding."""
    lengths = [len(ids) for ids in sequences]
    owners = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    allowed = owners[:, None] == owners
    first = body.config.pad_token_id + 1 if body.config.model_type == "roberta" else 0
    states = body(
        input_ids=torch.tensor([sum(sequences, [])]),
        token_type_ids=types and torch.tensor([sum(types, [])]),
        position_ids=torch.cat([first + torch.arange(length) for length in lengths])[None],
        attention_mask=(allowed if design else allowed.tril())[None, None],
    )
    return states.last_hidden_state[0].split(lengths)


def gcre_loss(examples, _):
    states = states_of([one["input"] + one["output"][:-1] for one in examples])
    scored = torch.cat([rows[-one["terms"] :] for rows, one in zip(states, examples, strict=True)])
    return F.cross_entropy(scored @ body.wte.weight.T, torch.tensor(sum((one["output"] for one in examples), [])))


def cort_loss(examples, mask):
    channels = [one[name] for one in examples for name in ["primary", "mirror"][: design["channels"]]]
    states = states_of([channel["ids"] for channel in channels], [channel["types"] for channel in channels])

    def at(token):
        return torch.stack([rows[channel[token]] for rows, channel in zip(states, channels, strict=True)])

    def linear(name, x):
        return F.linear(x, own[f"cort.{name}.weight"], own[f"cort.{name}.bias"])

    features = torch.cat([at(token) for token in design["features"]], 1)
    logits = linear("classifier", features * torch.tensor(mask).view_as(features))
    labels = torch.tensor([OPINIONS.index(one["label"]) for one in examples])
    if design["channels"] == 1:
        return F.cross_entropy(logits, labels)
    loss = settings["lambda"] * F.cross_entropy(logits[::2], labels)
    loss += settings["mu"] * F.cross_entropy(logits[1::2], OPPOSITE[labels])
    if not design["contrasts"]:
        return loss
    projected = linear("comparator", at("mask"))
    distance = 1 - F.cosine_similarity(projected[::2], projected[1::2])
    return loss + settings["xi"] * torch.where(labels == 2, distance, (1 - distance).relu()).mean()


optimizer = torch.optim.AdamW(
    [
        {"params": [weight for weight in trained if weight.ndim > 1], "weight_decay": settings["weightDecay"]},
        {"params": [weight for weight in trained if weight.ndim == 1], "weight_decay": 0},
    ],
    betas=(settings["beta1"], settings["beta2"]),
    eps=settings["eps"],
    fused=True,
)
for line in sys.stdin:
    step = json.loads(line)
    for group in optimizer.param_groups:
        group["lr"] = step["lr"]
    with torch.autocast("cpu", torch.bfloat16, enabled=run.get("bf16", False)):
        loss = (cort_loss if design else gcre_loss)(step["examples"], step.get("mask"))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(trained, settings["clipNorm"] or float("inf"))
    optimizer.step()
    optimizer.zero_grad()
    print(loss.item(), flush=True)

if "out" in run:
    save_file({name: weight.detach() for name, weight in weights.items()}, f"{run['out']}/model.safetensors")
