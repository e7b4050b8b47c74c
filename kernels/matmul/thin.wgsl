// C = A B on a GPU when A has only a few rows, as in decoding, so that the time goes to reading B once.
// A workgroup takes TILE_M rows and TILE_N columns. Its invocations each take 4 x 4 blocks of B, with neighbours on
// neighbouring memory, and then add up their shares of K in a fixed order.

#let STAGE = 'f32'
#let OPERANDS = [['a', a, A_VEC], ['b', b, B_VEC]]
#let ACROSS = TILE_N / 4
#let DEEP = TILE_K / 4
#let THREADS = ACROSS * DEEP
#include "matmul/operands"
#include "matmul/epilogue"
#include "matmul/place"
#include "common/entry"

var<workgroup> shares: array<vec4f, {{TILE_M * THREADS}}>;

fn run(group: u32, thread: u32) {
  let place = place_of(group);
  let deep = {{B_ALONG_K ? `thread % ${DEEP}u` : `thread / ${ACROSS}u`}};
  let across = {{B_ALONG_K ? `thread / ${DEEP}u` : `thread % ${ACROSS}u`}};
  let column = place.column + 4u * across;
#for i in TILE_M
  var c{{i}} = vec4f();
#end
  for (var k = place.k_first + 4u * deep; k < place.k_end; k += {{TILE_K}}u) {
    let block = {{B_ALONG_K ? 'transpose(b_block(column, k))' : 'b_block(k, column)'}};
#for i in TILE_M
    c{{i}} += block * a_quad(place.row + {{i}}u, k);
#end
  }
#for i in TILE_M
  shares[deep * {{TILE_M * ACROSS}}u + {{i * ACROSS}}u + across] = c{{i}};
#end
  workgroupBarrier();
  if thread >= {{TILE_M * ACROSS}}u { return; }
  var sums = vec4f();
  for (var share = 0u; share < {{DEEP}}u; share++) { sums += shares[share * {{TILE_M * ACROSS}}u + thread]; }
  finish(place.slice, place.row + thread / {{ACROSS}}u, place.column + thread % {{ACROSS}}u * 4u, sums);
}
