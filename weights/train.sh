#!/usr/bin/env bash
# Trains the shipped adapters in RUNS, and copies them to weights/. Run it again to continue after an interruption.
#
#   npm run build && weights/train.sh [RUNS [cort|gcre]]
set -euo pipefail
weights=$(dirname "$0")
runs=${1:-runs/adapters}
only=${2:-}

train() {
  local task=$1
  [ "${only:-$task}" = "$task" ] || return 0
  [ -f "$runs/$task/result.json" ] ||
    node "$weights/../dist/cli.js" train "$@" --data combined --set warmup=0.06 --out "$runs/$task" --resume
  mkdir -p "$weights/$task"
  cp "$runs/$task"/{adapter_config.json,*.safetensors} "$weights/$task"
}

train cort --model FacebookAI/roberta-base --lora 6 --lr 5e-4 --batch-size 8 --epochs 6 --set head=linear
train gcre --model openai-community/gpt2 --lora 10 --lr 9e-4 --batch-size 12 --epochs 9 \
  --set dropout=0.1 --set substitute=0.3 --set constrainLoss=true --set decoding=likely
