// The gradient of forward.wgsl: how often the model takes each tag and transition, less how often the given tags do.
// Going backward, the chance of tag t and then u is that of u, times softmax_t(α(t) + transition(t, u)).

#include "crf/chain"

@bind var<storage> tags: array<u32>;
@bind var<storage> alphas: array<Scores>;
@bind var<storage> upstream: array<f32>;
@bind var<storage, read_write> demissions: array<f32>;
// Each sequence's share.
@bind var<storage, read_write> dtransitions: array<f32>;
@param weight: f32;

const SIDE = TAGS + 1u;

fn walk(sequence: u32, first: u32, end: u32) {
  let scale = p.weight * upstream[0];
  // The sums are kept in the result, since they would not fit in an Apple GPU's registers.
  let sums = sequence * SIDE * SIDE;
  for (var i = 0u; i < SIDE * SIDE; i++) { dtransitions[sums + i] = 0.0; }
  // The chances of the tags that follow the word, and the one that was given.
  var after = array<f32, SIDE>();
  after[EDGE] = 1.0;
  var following = EDGE;
  for (var left = end - first; left > 0u; left--) {
    let word = first + left - 1u;
    var chances = array<f32, SIDE>();
    for (var next = 0u; next < SIDE; next++) {
      let through = toward(alphas[word], next);
      let normaliser = log_sum_exp(through);
      for (var tag = 0u; tag < TAGS; tag++) {
        let both = after[next] * exp(through[tag] - normaliser);
        dtransitions[sums + tag * SIDE + next] += scale * both;
        chances[tag] += both;
      }
    }
    dtransitions[sums + tags[word] * SIDE + following] -= scale;
    for (var tag = 0u; tag < TAGS; tag++) { demissions[word * TAGS + tag] = scale * (chances[tag] - f32(tag == tags[word])); }
    after = chances;
    following = tags[word];
  }
  for (var tag = 0u; tag < TAGS; tag++) { dtransitions[sums + EDGE * SIDE + tag] = scale * (after[tag] - f32(tag == following)); }
}
