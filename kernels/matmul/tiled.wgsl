// C = A B on any GPU. A workgroup computes a TILE_M x TILE_N tile, TILE_K of K at a time through workgroup memory, and
// an invocation QUADS_M x QUADS_N blocks of 4 x 4 sums. The next panel is fetched into registers during the current one.

#let STAGE = 'f32'
#let OPERANDS = [['a', a, A_VEC], ['b', b, B_VEC]]
#let DOWN = TILE_M / 4 / QUADS_M
#let ACROSS = TILE_N / 4 / QUADS_N
#let THREADS = DOWN * ACROSS
#include "matmul/operands"
#include "matmul/epilogue"
#include "matmul/place"
#include "common/entry"

// Panels are stored by k. Every fourth line is skewed, which spreads transposed stores over the banks.
fn line_of(k: u32, quads: u32) -> u32 { return k * quads + k / 4u * 2u; }

#for [name, tile, alongK] in [['a', TILE_M, A_ALONG_K], ['b', TILE_N, B_ALONG_K]]
#let blocks = (tile / 4) * (TILE_K / 4)
#let slots = Math.ceil(blocks / THREADS)
var<workgroup> {{name}}_panel: array<vec4f, {{TILE_K * tile / 4 + TILE_K / 2}}>;
var<private> {{name}}_next: array<mat4x4f, {{slots}}>;

// A block's (quad of rows, quad of k). Neighbouring blocks are neighbours in memory.
fn {{name}}_position(block: u32) -> vec2u {
#if alongK
  return vec2u(block / {{TILE_K / 4}}u, block % {{TILE_K / 4}}u);
#else
  return vec2u(block % {{tile / 4}}u, block / {{tile / 4}}u);
#end
}

fn {{name}}_fetch(thread: u32, row: u32, k: u32) {
#for slot in slots
  if thread + {{slot * THREADS}}u < {{blocks}}u {
    let at = vec2u(row, k) + 4u * {{name}}_position(thread + {{slot * THREADS}}u);
    {{name}}_next[{{slot}}] = {{alongK ? `transpose(${name}_block(at.x, at.y))` : `${name}_block(at.y, at.x)`}};
  }
#end
}

fn {{name}}_stage(thread: u32) {
#for slot in slots
  if thread + {{slot * THREADS}}u < {{blocks}}u {
    let at = {{name}}_position(thread + {{slot * THREADS}}u);
#for i in 4
    {{name}}_panel[line_of(4u * at.y + {{i}}u, {{tile / 4}}u) + at.x] = {{name}}_next[{{slot}}][{{i}}];
#end
  }
#end
}
#end

fn run(group: u32, thread: u32) {
  let place = place_of(group);
  let down = thread / {{ACROSS}}u;
  let across = thread % {{ACROSS}}u;
  // B is fetched from the other end of the workgroup, so that few invocations fetch both.
  let mirrored = {{THREADS - 1}}u - thread;
#for i in 4 * QUADS_M
#for j in QUADS_N
  var c{{i}}_{{j}} = vec4f();
#end
#end

  a_fetch(thread, place.row, place.k_first);
  b_fetch(mirrored, place.column, place.k_first);
  for (var k = place.k_first; k < place.k_end; k += {{TILE_K}}u) {
    a_stage(thread);
    b_stage(mirrored);
    workgroupBarrier();
    if k + {{TILE_K}}u < place.k_end {
      a_fetch(thread, place.row, k + {{TILE_K}}u);
      b_fetch(mirrored, place.column, k + {{TILE_K}}u);
    }
    for (var quad = 0u; quad < {{TILE_K}}u; quad += 4u) {
#for step in 4
      {
#for i in QUADS_M
        let a{{i}} = a_panel[line_of(quad + {{step}}u, {{TILE_M / 4}}u) + down + {{i * DOWN}}u];
#end
#for j in QUADS_N
        let b{{j}} = b_panel[line_of(quad + {{step}}u, {{TILE_N / 4}}u) + across + {{j * ACROSS}}u];
#for i in 4 * QUADS_M
        c{{i}}_{{j}} = fma(vec4(a{{i >> 2}}[{{i & 3}}]), b{{j}}, c{{i}}_{{j}});
#end
#end
      }
#end
    }
    workgroupBarrier();
  }

#for i in 4 * QUADS_M
#for j in QUADS_N
  finish(place.slice, place.row + 4u * down + {{(i >> 2) * 4 * DOWN + (i & 3)}}u, place.column + 4u * across + {{j * 4 * ACROSS}}u, c{{i}}_{{j}});
#end
#end
}
