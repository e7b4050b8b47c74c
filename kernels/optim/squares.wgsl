// The first stage of the gradient norm: each workgroup's Σ (grad / loss scale)² over `width` vectors.

#include "common/rowwise"
#include "optim/state"

@bind var<storage> grad: array<Vec>;
@bind var<storage> state: State;
@bind var<storage, read_write> partials: array<f32>;
@param count: u32;
@param first_partial: u32;

fn run(group: u32, thread: u32) {
  let unscale = 1.0 / state.loss_scale;
  var squares = Vec();
  var highest = Index();
  for (var i = group * p.width + thread; i < min((group + 1u) * p.width, p.count); i += THREADS) {
    let value = grad[i];
    highest = max(highest, bitcast<Index>(value) & Index(0x7fffffff));
    squares = fma(value * unscale, value * unscale, squares);
  }
  let overflowed = any(highest >= Index(0x7f800000));
  let sum = row_sum(select(total(squares), OVERFLOW, overflowed), thread);
  if thread == 0u { partials[p.first_partial + group] = select(OVERFLOW, sum, finite(sum)); }
}
