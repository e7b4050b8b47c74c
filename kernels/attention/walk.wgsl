// The two matmuls of a step, between a tile's heads in registers and other heads in workgroup memory.
//
// Each lane takes a step's heads in an order of its own, so that after one exchange every lane has the whole dot product with
// MINE of them, and does their softmax alone.

var<workgroup> staged: array<Vec, select(1, 2 * BLOCK * WIDTH, STAGES)>;

// Without STAGES, they are read where they lie.
fn stage(block: Block, thread: u32) {
  if !STAGES { return; }
  var fetched: array<array<Vec, 2>, (BLOCK * WIDTH + THREADS - 1) / THREADS>;
  for (var i = 0u; i < (BLOCK * WIDTH + THREADS - 1) / THREADS; i++) {
    let at = i * THREADS + thread;
    for (var side = 0u; side < 2; side++) { fetched[i][side] = load_part(block.tile, block.first + at / WIDTH, block.parts[side], at % WIDTH); }
  }
  workgroupBarrier();
  for (var i = 0u; i < (BLOCK * WIDTH + THREADS - 1) / THREADS; i++) {
    let at = i * THREADS + thread;
    if BLOCK * WIDTH % THREADS != 0 && at >= BLOCK * WIDTH { continue; }
    for (var side = 0u; side < 2; side++) { staged[side * BLOCK * WIDTH + at] = fetched[i][side]; }
  }
  workgroupBarrier();
}

fn other_vector(block: Block, side: u32, at: u32, i: u32) -> Vec {
  if STAGES { return staged[(side * BLOCK + at) * WIDTH + i]; }
  return load_part(block.tile, block.first + at, block.parts[side], i);
}

fn dots(rows: Rows, block: Block, side: u32, step: u32, thread: u32) -> Scores {
  var scores: Scores;
  for (var mask = 0u; mask < HEAD_LANES; mask++) {
    var sums: Scores;
    for (var i = 0u; i < PIECES; i++) {
      for (var mine = 0u; mine < MINE; mine++) {
        let other = other_vector(block, side, other_at(step, mine, mask, thread), vector_of(i, thread));
        for (var own = 0u; own < OWN; own++) { sums[own][mine] = dot_add(rows[own][i], other, sums[own][mine]); }
      }
    }
    for (var own = 0u; own < OWN; own++) {
      for (var mine = 0u; mine < MINE; mine++) {
        if mask == 0 { scores[own][mine] = sums[own][mine]; } else { scores[own][mine] += from_lane(sums[own][mine], mask); }
      }
    }
  }
  return scores;
}

// before + Σ weight · head, over the step's heads.
fn add_weighted(before: Rows, weights: Scores, block: Block, side: u32, step: u32, thread: u32) -> Rows {
  var rows = before;
  for (var mask = 0u; mask < HEAD_LANES; mask++) {
    var given = weights;
    for (var own = 0u; own < OWN; own++) {
      for (var mine = 0u; mine < MINE; mine++) {
        if mask > 0 { given[own][mine] = from_lane(weights[own][mine], mask); }
      }
    }
    for (var i = 0u; i < PIECES; i++) {
      for (var mine = 0u; mine < MINE; mine++) {
        let other = other_vector(block, side, other_at(step, mine, mask, thread), vector_of(i, thread));
        for (var own = 0u; own < OWN; own++) { rows[own][i] = fma(Vec(given[own][mine]), other, rows[own][i]); }
      }
    }
  }
  return rows;
}
