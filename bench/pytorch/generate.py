"""Times transformers' greedy `generate` for bench/decode.mjs: a request on each line of stdin, a reply on stdout."""

import json
import sys
import time

import torch
from transformers import AutoModelForCausalLM

if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32).to(device).eval()
    for line in sys.stdin:
        request = json.loads(line)
        prompts = request["prompts"]
        width = max(map(len, prompts))
        ids = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in prompts], device=device)
        mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts], device=device)
        options = {"max_new_tokens": request["maxNewTokens"], "do_sample": False, "eos_token_id": [], "pad_token_id": 0}
        start = time.perf_counter()
        with torch.inference_mode():
            outputs = model.generate(ids, attention_mask=mask, **options)[:, width:].tolist()
        print(json.dumps({"ms": 1000 * (time.perf_counter() - start), "outputs": outputs}), flush=True)
