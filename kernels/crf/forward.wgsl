// A sequence's weighted -log likelihood: log Σ_paths exp(score) - score(tags). α_w(t) is the log-sum over the paths that
// reach tag t at word w. It is normalised at every word, so that a long sequence loses no precision.

#include "crf/chain"

@bind var<storage> tags: array<u32>;
@bind var<storage, read_write> alphas: array<Scores>;
@bind var<storage, read_write> terms: array<f32>;
@param weight: f32;

fn walk(sequence: u32, first: u32, end: u32) {
  var alpha = Scores();
  var loss = 0.0;
  var previous = EDGE;
  for (var word = first; word < end; word++) {
    var next = Scores();
    for (var tag = 0u; tag < TAGS; tag++) {
      next[tag] = emissions[word * TAGS + tag] + select(log_sum_exp(toward(alpha, tag)), transition(EDGE, tag), word == first);
    }
    let normaliser = log_sum_exp(next);
    alpha = shifted(next, normaliser);
    alphas[word] = alpha;
    loss += normaliser - emissions[word * TAGS + tags[word]] - transition(previous, tags[word]);
    previous = tags[word];
  }
  terms[sequence] = p.weight * (loss + log_sum_exp(toward(alpha, EDGE)) - transition(previous, EDGE));
}
