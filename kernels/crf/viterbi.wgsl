// The path with the highest score. Each word remembers, for each tag, the best tag to have come from.

#include "crf/chain"

@bind var<storage, read_write> origins: array<u32>;
@bind var<storage, read_write> path: array<u32>;

fn walk(sequence: u32, first: u32, end: u32) {
  var best = Scores();
  for (var word = first; word < end; word++) {
    var next = Scores();
    for (var tag = 0u; tag < TAGS; tag++) {
      let through = toward(best, tag);
      let origin = best_of(through);
      origins[word * TAGS + tag] = origin;
      next[tag] = emissions[word * TAGS + tag] + select(through[origin], transition(EDGE, tag), word == first);
    }
    best = shifted(next, next[best_of(next)]);
  }
  var tag = best_of(toward(best, EDGE));
  for (var left = end - first; left > 0u; left--) {
    path[first + left - 1u] = tag;
    tag = origins[(first + left - 1u) * TAGS + tag];
  }
}
