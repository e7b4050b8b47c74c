// sums (+)= A B + bias + residual over DEPTH values of k, for lavapipe. A subgroup keeps ROWS x VECTORS sums in registers, and
// for each k loads VECTORS registers of B and broadcasts ROWS values of A. There is no loop (see lanes.wgsl): a longer K
// takes more dispatches. Both operands come in panels (see panel-pack.wgsl).
//
// The grid is walked along x, then y, then z. So z is a band of columns whose B stays in the cache, y runs down it, and x across.
// If K is split, z counts its slices too, and each slice has m rows of `sums` to itself.

#let WIDTH = VECTORS * LANES
#let [READ, WRITTEN] = [{ b, bias, residual }, { sums }]
#include "cpu/lanes"

@bind var<storage> a: array<f32>;
@bind var<storage> b: array<vec4f>;
// One pipeline serves every matmul, since it is slow to compile: these two are always bound, and added if `has_…` is 1.
@bind var<storage> bias: array<vec4f>;
@bind var<storage> residual: array<vec4f>;
@bind var<storage, read_write> sums: array<vec4f>;
@param m: u32;
@param bands: u32;
// The first k, in blocks, and the length of a block of each operand.
@param first_block: u32;
@param a_block: u32;
@param b_block: u32;
@param stride: u32;
@param start: u32;
@param accumulate: u32;
@param has_bias: u32;
@param has_residual: u32;
@param zero: u32;

var<private> tile: array<f32, {{ROWS * VECTORS}}>;

fn step(a_at: u32, b_at: u32) {
#for j in VECTORS
  let b{{j}} = load_b(b_at + {{(j * LANES) / 4}}u);
#end
#for i in ROWS
  let a{{i}} = a[a_at + {{i}}u];
#for j in VECTORS
  tile[{{i * VECTORS + j}}] = fma(a{{i}}, b{{j}}, tile[{{i * VECTORS + j}}]);
#end
#end
}

// The driver takes time for each call in proportion to the length of its caller, so `main` makes few.
fn multiply_block(block: u32, row: u32, column: u32) {
  let a_at = bounded(block * p.a_block + row * {{BLOCK}}u);
  let b_at = bounded((block * p.b_block + column * {{BLOCK}}u) / 4u);
#for k in BLOCK
  step(a_at + {{k * ROWS}}u, b_at + {{(k * WIDTH) / 4}}u);
#end
}

fn finish(slice: u32, row: u32, column: u32) {
#for j in VECTORS
  let bias{{j}} = select(0.0, load_bias(bounded((p.start + column) / 4u * p.has_bias) + {{(j * LANES) / 4}}u), p.has_bias != 0u);
#end
  // Rows past the last one repeat it, here as in A's panel.
  var every = 0u;
#for i in ROWS
  let at{{i}} = ((slice * p.m + min(row + {{i}}u, p.m - 1u)) * p.stride + p.start + column) / 4u;
#for j in VECTORS
  var c{{i}}_{{j}} = tile[{{i * VECTORS + j}}] + bias{{j}};
  c{{i}}_{{j}} += select(0.0, load_sums(bounded(at{{i}}) + {{(j * LANES) / 4}}u), p.accumulate != 0u);
  c{{i}}_{{j}} += select(0.0, load_residual(bounded(at{{i}} * p.has_residual) + {{(j * LANES) / 4}}u), p.has_residual != 0u);
  every |= bitcast<u32>(c{{i}}_{{j}});
#end
#end
  // Stores become branches. Unless the first one needs every sum, the compiler finishes the sums one by one between them.
  let nothing = subgroupBroadcast(every, 0u) & p.zero;
#for i in ROWS
#for j in VECTORS
  store_sums(bounded(at{{i}} + nothing) + {{(j * LANES) / 4}}u, c{{i}}_{{j}});
#end
#end
}

@compute @workgroup_size({{SUBGROUPS * LANES}})
fn main(
  @builtin(workgroup_id) id: vec3u,
  @builtin(num_workgroups) grid: vec3u,
  @builtin(subgroup_id) subgroup: u32,
  @builtin(subgroup_invocation_id) invocation: u32,
) {
  lane = invocation;
  let slice = id.z / p.bands;
  let column = ((id.z % p.bands * grid.x + id.x) * {{SUBGROUPS}}u + subgroup) * {{WIDTH}}u;
  let row = id.y * {{ROWS}}u;
#for block in DEPTH / BLOCK
  multiply_block(p.first_block + slice * {{DEPTH / BLOCK}}u + {{block}}u, row, column);
#end
  finish(slice, row, column);
}
