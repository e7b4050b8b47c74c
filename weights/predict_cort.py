"""Predicts with a CORT run in PyTorch. It prints a line of JSON for each row, as `versus predict` does.

pip install torch transformers peft
python predict_cort.py RUN ROWS.csv    # with the columns sentence, target1, target2 and, if you like, aspect
"""

import csv
import json
import sys
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

OPINIONS = ["better", "worse", "same"]
OPPOSITE = [1, 0, 2]
COLUMNS = {"text": "sentence", "object_a": "target1", "object_b": "target2"}


def record_of(run):
    """The task and the settings that versus trained a folder with, if it did."""
    adapter, config = Path(run, "adapter_model.safetensors"), Path(run, "config.json")
    if adapter.exists():
        return json.loads((safe_open(adapter, "pt").metadata() or {}).get("versus", "{}"))
    return json.loads(config.read_text()).get("versus", {}) if config.exists() else {}


class Cort(torch.nn.Module):
    """The encoder and the classifier over [CLS] and [MASK]. Weights keep the names that the run gives them."""

    def __init__(self, run, dtype=torch.float32):
        super().__init__()
        settings = record_of(run)["settings"]
        if (settings["method"], settings["without"]) != ("cort", "nothing"):
            raise SystemExit(f"{run} is one of the paper's baselines or ablations, which this file does not run.")
        adapter = Path(run, "adapter_config.json")
        base = json.loads(adapter.read_text())["base_model_name_or_path"] if adapter.exists() else run
        self.verbalizes = settings.get("head") == "verbalizer"
        self.tokenizer = AutoTokenizer.from_pretrained(base, split_special_tokens=True)
        self.model = (AutoModelForMaskedLM if self.verbalizes else AutoModel).from_pretrained(base, dtype=dtype)
        if adapter.exists():
            from peft import PeftModel

            PeftModel.from_pretrained(self.model.base_model, run).merge_and_unload()
        own = load_file(Path(run, "head.safetensors" if adapter.exists() else "model.safetensors"))
        self.weight, self.bias = (torch.nn.Parameter(own[f"cort.classifier.{n}"].to(dtype)) for n in ("weight", "bias"))
        self.eval().requires_grad_()

    def transform(self, state):
        """Under the verbalizer, the masked-LM head up to its choice of a word."""
        model, gelu = self.model, torch.nn.functional.gelu
        if not self.verbalizes:
            return state
        if hasattr(model, "cls"):
            return model.cls.predictions.transform(state)
        if hasattr(model, "lm_head"):
            return model.lm_head.layer_norm(gelu(model.lm_head.dense(state)))
        return model.vocab_layer_norm(model.activation(model.vocab_transform(state)))

    def channel(self, sentence, first, second, aspect):
        """The ids and segment ids of one order of the targets, and the columns of [CLS] and [MASK]."""
        tokenizer, config = self.tokenizer, self.model.config

        def encode(text):
            return tokenizer.encode(text, add_special_tokens=False)

        text = [*encode(sentence), tokenizer.sep_token_id]
        before, after = encode(f" {first} is"), encode(f" than {second} in {aspect}")
        prompt = [*before, tokenizer.mask_token_id, *after, tokenizer.sep_token_id]
        types = [0] * len(text) + [int(getattr(config, "type_vocab_size", 2) > 1)] * len(prompt)
        mask = len(text) + len(before)
        if config.model_type == "xlnet":
            return [*text, *prompt, tokenizer.cls_token_id], [*types, 2], [len(types), mask]
        return [tokenizer.cls_token_id, *text, *prompt], [0, *types], [0, 1 + mask]

    def forward(self, head_tokens, token_type_ids, **inputs):
        if self.model.config.model_type != "distilbert":
            inputs["token_type_ids"] = token_type_ids
        states = self.model.base_model(**inputs).last_hidden_state
        cls, mask = states[torch.arange(len(states))[:, None], head_tokens].unbind(1)
        return torch.cat([cls, self.transform(mask)], 1) @ self.weight.T + self.bias

    @torch.no_grad()
    def predict(self, sentence, target1, target2, aspect="", **_):
        """The more confident of the two channels decides."""
        targets, answers = [target1 or "others", target2 or "others"], []
        for order in (targets, targets[::-1]):
            ids, types, read = (torch.tensor([part]) for part in self.channel(sentence, *order, aspect or "general"))
            answers.append(self(read, types, input_ids=ids)[0].softmax(0))
        best = max(answers[0], answers[1][OPPOSITE], key=torch.max)
        probabilities = dict(zip(OPINIONS, best.tolist(), strict=True))
        return {"label": OPINIONS[best.argmax()], "score": best.max().item(), "probabilities": probabilities}


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    cort = Cort(sys.argv[1])
    with open(sys.argv[2], newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            cells = {name.strip().lower(): "" if cell == "nan" else cell.strip() for name, cell in row.items()}
            print(json.dumps(cort.predict(**{COLUMNS.get(name, name): cell for name, cell in cells.items()})))
