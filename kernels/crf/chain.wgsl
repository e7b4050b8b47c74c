// A linear chain of TAGS tags. A path scores Σ emissions[word, tag] + Σ transitions[tag, next tag], where the extra tag
// EDGE stands before the first word and after the last. An invocation takes a whole sequence, since its words follow in order.

#include "common/entry"

const EDGE = u32(TAGS);
alias Scores = array<f32, TAGS>;

@bind var<storage> emissions: array<f32>;
@bind var<storage> transitions: array<f32>;
// Each sequence's first word, and then the number of words.
@bind var<storage> offsets: array<u32>;
@param sequences: u32;

fn transition(tag: u32, next: u32) -> f32 { return transitions[tag * (TAGS + 1u) + next]; }

fn best_of(scores: Scores) -> u32 {
  var best = 0u;
  for (var tag = 1u; tag < TAGS; tag++) { if scores[tag] > scores[best] { best = tag; } }
  return best;
}

fn log_sum_exp(scores: Scores) -> f32 {
  let maximum = scores[best_of(scores)];
  var sum = 0.0;
  for (var tag = 0u; tag < TAGS; tag++) { sum += exp(scores[tag] - maximum); }
  return maximum + log(sum);
}

// The scores of reaching `next` through each tag.
fn toward(scores: Scores, next: u32) -> Scores {
  var through = scores;
  for (var tag = 0u; tag < TAGS; tag++) { through[tag] += transition(tag, next); }
  return through;
}

fn shifted(scores: Scores, by: f32) -> Scores {
  var moved = scores;
  for (var tag = 0u; tag < TAGS; tag++) { moved[tag] -= by; }
  return moved;
}

fn run(group: u32, thread: u32) {
  let sequence = group * THREADS + thread;
  if sequence < p.sequences { walk(sequence, offsets[sequence], offsets[sequence + 1u]); }
}
