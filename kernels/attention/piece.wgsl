// One token's head, held in registers. HEAD_LANES invocations share it, each with a piece of PIECES vectors.

#let PIECES = HEAD_SIZE / VEC / HEAD_LANES

alias Piece = array<Vec, {{PIECES}}>;

// Where an invocation's piece of a head starts, in rows of `parts` x heads x HEAD_SIZE.
fn piece_at(row: u32, parts: u32, part: u32, head: u32, thread: u32) -> u32 {
  return ((row * parts + part) * p.heads + head) * {{HEAD_SIZE / VEC}}u{{HEAD_LANES > 1 ? ` + thread % ${HEAD_LANES}u` : ''}};
}

#let each = (line) => Array.from({ length: PIECES }, (_, d) => line(d, `at + ${d * HEAD_LANES}u`))
#let pieces = (value) => `Piece(${each(value).join(', ')})`
#let signature = 'row: u32, part: u32, head: u32, thread: u32'
#let locate = (parts) => `let at = piece_at(row, ${parts}u, part, head, thread);`
// These write `load_NAME` and `store_NAME`, for a tensor whose rows have `parts` parts.
#let loader = (name, parts) => `fn load_${name}(${signature}) -> Piece { ${locate(parts)} return ${pieces((_, at) => `Vec(${name}[${at}])`)}; }`
#let storer = (name, parts, type) => `fn store_${name}(${signature}, value: Piece) { ${locate(parts)} ${each((d, at) => `${name}[${at}] = ${vec(type)}(value[${d}]);`).join(' ')} }`

fn head_dot(x: Piece, y: Piece) -> f32 {
  var sums = Vec();
#for d in PIECES
  sums = fma(x[{{d}}], y[{{d}}], sums);
#end
  var sum = total(sums);
#for step in Math.log2(HEAD_LANES)
  sum += subgroupShuffleXor(sum, {{1 << step}}u);
#end
  return sum;
}

fn scaled(weight: f32, x: Piece) -> Piece { return {{pieces((d) => `weight * x[${d}]`)}}; }

// weight · x + y
fn add_scaled(weight: f32, x: Piece, y: Piece) -> Piece {
  return {{pieces((d) => `fma(Vec(weight), x[${d}], y[${d}])`)}};
}

// An online softmax: Σ exp(score - peak) and Σ exp(score - peak) · value, rescaled whenever the peak rises.
struct Running { peak: f32, sum: f32, mixed: Piece }

fn absorb(running: Running, score: f32, dropout: f32, value: Piece) -> Running {
  // One of the two factors is always 1.
  let smaller = exp(-abs(score - running.peak));
  let fade = select(1.0, smaller, score > running.peak);
  let weight = select(smaller, 1.0, score > running.peak);
  let mixed = add_scaled(weight * dropout, value, scaled(fade, running.mixed));
  return Running(max(running.peak, score), fma(running.sum, fade, weight), mixed);
}
