// C = A B on tensor cores: f16 operands, f32 sums. An f32 operand is rounded as it is staged.
//
// A workgroup has SUBGROUPS_M x SUBGROUPS_N subgroups, each holding FRAGMENTS_M x FRAGMENTS_N result matrices. Panels
// of FRAGMENTS_K fragments pass through workgroup memory as they are stored, 16 bytes at a time, while the next ones are
// fetched into registers. Edges are zero-filled there, since a matrix load that is out of range moves silently.

enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);

#let STAGE = 'f16'
#let OPERANDS = [['a', a, A_VEC], ['b', b, B_VEC]]
#let SUBGROUPS = SUBGROUPS_M * SUBGROUPS_N
#let THREADS = SUBGROUPS * LANES
#let TILE_M = SUBGROUPS_M * FRAGMENTS_M * FRAGMENT_M
#let TILE_N = SUBGROUPS_N * FRAGMENTS_N * FRAGMENT_N
#let TILE_K = FRAGMENTS_K * FRAGMENT_K
#include "matmul/operands"
#include "matmul/epilogue"
#include "matmul/place"

// These types name their columns first.
alias Left = subgroup_matrix_left<f16, {{FRAGMENT_K}}, {{FRAGMENT_M}}>;
alias Right = subgroup_matrix_right<f16, {{FRAGMENT_N}}, {{FRAGMENT_K}}>;
alias Sums = subgroup_matrix_result<f32, {{FRAGMENT_N}}, {{FRAGMENT_M}}>;

#for [name, tile, alongK, Matrix] in [['a', TILE_M, A_ALONG_K, 'Left'], ['b', TILE_N, B_ALONG_K, 'Right']]
#let lines = alongK ? tile : TILE_K
#let octets = (alongK ? TILE_K : tile) / 8
#let slots = Math.ceil((lines * octets) / THREADS)
#let inside = (slot) => ((slot + 1) * THREADS <= lines * octets ? 'true' : `line < ${lines}u`)
// A spare element on each line keeps a fragment's lines in different banks.
#let pitch = octets + 1
var<workgroup> {{name}}_panel: array<vec4u, {{lines * pitch}}>;
var<private> {{name}}_next: array<vec4u, {{slots}}>;

fn {{name}}_fetch(thread: u32, row: u32, k: u32) {
  let origin = {{alongK ? 'vec2u(row, k)' : 'vec2u(k, row)'}};
#for slot in slots
  {
    let line = (thread + {{slot * THREADS}}u) / {{octets}}u;
    let at = origin + vec2u(line, (thread + {{slot * THREADS}}u) % {{octets}}u * 8u);
    if {{inside(slot)}} {
      {{name}}_next[{{slot}}] = vec4u(bitcast<vec2u>({{name}}_quad(at.x, at.y)), bitcast<vec2u>({{name}}_quad(at.x, at.y + 4u)));
    }
  }
#end
}

fn {{name}}_stage(thread: u32) {
#for slot in slots
  {
    let line = (thread + {{slot * THREADS}}u) / {{octets}}u;
    if {{inside(slot)}} { {{name}}_panel[thread + {{slot * THREADS}}u + line] = {{name}}_next[{{slot}}]; }
  }
#end
}

fn {{name}}_fragment(row: u32, k: u32) -> {{Matrix}} {
  let offset = {{alongK ? `row * ${pitch}u + k / 8u` : `k * ${pitch}u + row / 8u`}};
  return subgroupMatrixLoad<{{Matrix}}, {{alongK === (name === 'a') ? 'row_major' : 'col_major'}}>(&{{name}}_panel, offset, {{pitch}}u);
}
#end

// A matrix has no element access, so sums leave through here, one row of fragments per subgroup at a time.
#let QUADS = TILE_N / 4
#let EXIT_PITCH = QUADS + 1
var<workgroup> exit: array<vec4f, {{SUBGROUPS_M * FRAGMENT_M * EXIT_PITCH}}>;

#include "common/entry"

fn run(group: u32, thread: u32, subgroup: u32) {
  let place = place_of(group);
  // LANES is the widest that a subgroup can be. If the driver makes them narrower, the extra ones only help to stage.
  let multiplies = subgroup < {{SUBGROUPS}}u;
  let down = subgroup / {{SUBGROUPS_N}}u;
  let left = subgroup % {{SUBGROUPS_N}}u * {{FRAGMENTS_N * FRAGMENT_N}}u;
#for i in FRAGMENTS_M
#for j in FRAGMENTS_N
  var c{{i}}_{{j}} = Sums();
#end
#end

  a_fetch(thread, place.row, place.k_first);
  b_fetch(thread, place.column, place.k_first);
  for (var k = place.k_first; k < place.k_end; k += {{TILE_K}}u) {
    a_stage(thread);
    b_stage(thread);
    workgroupBarrier();
    if k + {{TILE_K}}u < place.k_end {
      a_fetch(thread, place.row, k + {{TILE_K}}u);
      b_fetch(thread, place.column, k + {{TILE_K}}u);
    }
    if multiplies {
#for step in FRAGMENTS_K
#for j in FRAGMENTS_N
      let b{{j}}_{{step}} = b_fragment(left + {{j * FRAGMENT_N}}u, {{step * FRAGMENT_K}}u);
#end
#for i in FRAGMENTS_M
      let a{{i}}_{{step}} = a_fragment((down * {{FRAGMENTS_M}}u + {{i}}u) * {{FRAGMENT_M}}u, {{step * FRAGMENT_K}}u);
#for j in FRAGMENTS_N
      c{{i}}_{{j}} = subgroupMatrixMultiplyAccumulate(a{{i}}_{{step}}, b{{j}}_{{step}}, c{{i}}_{{j}});
#end
#end
#end
    }
    workgroupBarrier();
  }

#for i in FRAGMENTS_M
  if multiplies {
#for j in FRAGMENTS_N
    subgroupMatrixStore<row_major>(&exit, down * {{FRAGMENT_M * EXIT_PITCH}}u + (left + {{j * FRAGMENT_N}}u) / 4u, c{{i}}_{{j}}, {{EXIT_PITCH}}u);
#end
  }
  workgroupBarrier();
  for (var at = thread; at < {{SUBGROUPS_M * FRAGMENT_M * QUADS}}u; at += {{THREADS}}u) {
    let line = at / {{QUADS}}u;
    let row = (line / {{FRAGMENT_M}}u * {{FRAGMENTS_M}}u + {{i}}u) * {{FRAGMENT_M}}u + line % {{FRAGMENT_M}}u;
    finish(place.slice, place.row + row, place.column + at % {{QUADS}}u * 4u, exit[at + line]);
  }
  workgroupBarrier();
#end
}
