"""PyTorch's side of bench/compare.mjs: a request on each line of stdin, and a reply on stdout."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from safetensors.torch import load_file

DEVICE, SCRATCH = sys.argv[1], Path(sys.argv[2])
CUDA = DEVICE == "cuda"
torch.set_float32_matmul_precision("highest")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def dtype_of(task):
    return torch.float16 if task["precision"] == "f16" else torch.float32


def load(kind, task, dtype, **options):
    return kind.from_pretrained(task["folder"], dtype=dtype, attn_implementation="sdpa", **options).to(DEVICE).eval()


def padded(batch, padding, side="right"):
    """Ids and a mask, padded to the longest sequence as transformers' collators do."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in batch], True, padding, side).to(DEVICE)
    return ids, ids != padding


def operands(task):
    return (
        torch.from_numpy(np.fromfile(SCRATCH / f"operand{i}", np.float32)).view(shape).to(DEVICE, dtype_of(task))
        for i, shape in enumerate(task["shapes"])
    )


def repeated(task, once):
    def run():
        for _ in range(task["repeats"]):
            once()

    return once, run


def matmul(task):
    a, b = (x.T if letter == "t" else x for x, letter in zip(operands(task), task["form"], strict=True))
    return repeated(task, lambda: a @ b)


def attention(task):
    qkv, upstream = operands(task)
    qkv.requires_grad_(task["form"] != "forward")

    def once():
        q, k, v = qkv.view(task["batch"], -1, 3, 12, 64).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(upstream.shape)
        return torch.autograd.grad(y, qkv, upstream)[0] if qkv.requires_grad else y

    return repeated(task, once)


class Cort(torch.nn.Module):
    def __init__(self, task):
        super().__init__()
        self.roberta = load(transformers.AutoModel, task, torch.float32, add_pooling_layer=False)
        hidden = self.roberta.config.hidden_size
        self.cort = torch.nn.ModuleDict(
            {"classifier": torch.nn.Linear(2 * hidden, 3), "comparator": torch.nn.Linear(hidden, 3)}
        )
        self.load_state_dict(load_file(Path(task["folder"]) / "model.safetensors"))

    def forward(self, ids, mask, last, classes, same):
        states = self.roberta(ids, attention_mask=mask).last_hidden_state
        masks = states[torch.arange(len(ids), device=DEVICE), last]
        logits = self.cort.classifier(F.dropout(torch.cat([states[:, 0], masks], 1), 0.1, self.training))
        projected = self.cort.comparator(masks).float()
        cosine = F.cosine_similarity(projected[::2], projected[1::2])
        return F.cross_entropy(logits, classes) + torch.where(same, 1 - cosine, cosine.relu()).mean()


class WithLoss(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, labels):
        return self.model(ids, labels=labels).loss


def families(task):
    ids = torch.tensor(task["batch"], device=DEVICE)
    if transformers.AutoConfig.from_pretrained(task["folder"]).model_type == "llama":
        model = load(transformers.AutoModelForCausalLM, task, torch.float32, use_cache=False)
        return training(task, WithLoss(model), (ids, ids))
    model = load(transformers.AutoModelForSequenceClassification, task, torch.float32, num_labels=3)
    return training(task, WithLoss(model), (ids, torch.tensor(task["labels"], device=DEVICE)))


def step(task):
    ids, mask = padded(task["batch"], 1)
    classes = torch.tensor([each for label in task["labels"] for each in (label, [1, 0, 2][label])], device=DEVICE)
    inputs = ids, None if mask.all() else mask, mask.sum(1) - 1, classes, classes[::2] == 2
    return training(task, Cort(task).to(DEVICE), inputs)


def training(task, model, inputs):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    mixed = task["precision"] == "f16"
    scaler = torch.amp.GradScaler(DEVICE, enabled=mixed)
    forward = torch.compile(model, mode="reduce-overhead", dynamic=False) if task["compiled"] else model

    def run():
        torch.compiler.cudagraph_mark_step_begin()
        with torch.autocast(DEVICE, torch.float16, enabled=mixed):
            loss = forward(*inputs)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    def result():
        with torch.no_grad():
            loss = model.eval()(*inputs)
        model.train()
        # A graph is compiled on the first step, and captured on the next few.
        for _ in range(4 if task["compiled"] else 1):
            run()
        return loss

    return result, run


def inference(task):
    model = load(transformers.AutoModel, task, dtype_of(task), add_pooling_layer=False)
    ids, mask = padded(task["batch"], 1)

    @torch.inference_mode()
    def run():
        return model(ids, attention_mask=mask).last_hidden_state[mask].cpu()

    return run, run


def decode(task):
    model = load(transformers.AutoModelForCausalLM, task, dtype_of(task))
    ids, mask = padded(task["batch"], 0, "left")
    options = {"max_new_tokens": task["newTokens"], "do_sample": False, "eos_token_id": [], "pad_token_id": 0}

    @torch.inference_mode()
    def run():
        return model.generate(ids, attention_mask=mask, **options)[:, ids.shape[1] :].cpu()

    return run, run


class Entrant:
    """Each method answers the request of its name."""

    def version(self, _):
        card = torch.cuda.get_device_name() if CUDA else f"{torch.get_num_threads()} threads"
        return {"version": f"{torch.__version__}, transformers {transformers.__version__}, {card}"}

    def enter(self, task):
        if CUDA:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        contests = {contest.__name__: contest for contest in (matmul, attention, step, families, inference, decode)}
        self.compute, self.work = contests[task["contest"]](task)

    def result(self, _):
        self.compute().float().cpu().numpy().tofile(SCRATCH / "result")

    def run(self, _):
        synchronize = torch.cuda.synchronize if CUDA else lambda: None
        synchronize()
        start = time.perf_counter()
        self.work()
        synchronize()
        return {"ms": 1000 * (time.perf_counter() - start)}

    def memory(self, _):
        return {"MiB": torch.cuda.max_memory_reserved() >> 20} if CUDA else {}

    def leave(self, _):
        self.compute = self.work = None


if __name__ == "__main__":
    entrant = Entrant()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = getattr(entrant, request["do"])(request) or {}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)
