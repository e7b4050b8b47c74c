#!/usr/bin/env bash
# Trains the shipped adapters in RUNS, and copies them to weights/. Run it again to continue after an interruption.
#
#   npm run build && weights/train.sh [RUNS [filter|gcre|cort]]
set -euo pipefail
weights=$(dirname "$0")
runs=${1:-runs/adapters}
only=${2:-}

node "$weights/../bench/review-tables.mjs" "$runs/data"

train() {
  local name=$1
  shift
  [ "${only:-$name}" = "$name" ] || return 0
  [ -f "$runs/$name/result.json" ] ||
    node "$weights/../dist/cli.js" train "$@" --train "$runs/data/$name-train.csv" --valid "$runs/data/$name-valid.csv" \
      --lora 8 --set warmup=0.06 --out "$runs/$name" --resume
  node "$weights/../bench/ship.mjs" "$runs/$name" "$weights/$name"
}

train gcre gcre --model FacebookAI/roberta-base --lr 1e-3 --batch-size 16 --epochs 3 \
  --set method=spans --set dropout=0 --set substitute=0.1 --set threshold=0.5
train cort cort --model FacebookAI/roberta-base --lr 4e-4 --max-steps 500 --set rename=0
train filter classify --model sentence-transformers/all-MiniLM-L6-v2 --lr 2e-3 --batch-size 32 --epochs 3
