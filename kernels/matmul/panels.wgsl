// Brings a tile's operands through workgroup memory, in panels of TILE_K values of k, and as they are stored. The next panel is
// fetched into registers while the current one is multiplied.
//
// Panels move in chunks. The kernel defines PADDED_LINES: a spare chunk after that many lines keeps its reads in different banks.
//
// Only the last panel can be ragged, so it goes first, and the main loop checks no bounds. Rows of A and columns of B past the
// edge repeat the last ones, and their sums are dropped.

#include "common/chunks"
#include "matmul/operands"
#include "matmul/tile"

const SIDE = vec2u(TILE_M, TILE_N);
const LINES = select(vec2u(TILE_K), SIDE, K_MAJOR);
const CHUNKS = select(SIDE, vec2u(TILE_K), K_MAJOR) / CHUNK; // in a line
const PANEL = LINES * CHUNKS + LINES / PADDED_LINES;
// The workgroup moves this many lines at a time, and an invocation has a slot for each such round.
const ROUND = THREADS / CHUNKS;
const SLOTS = (LINES + ROUND - 1) / ROUND;

// It holds STAGES pairs of panels. Once those are done with, the kernel may use SCRATCH chunks of it.
var<workgroup> panels: array<vec4u, max(STAGES * (PANEL.x + PANEL.y), max(SCRATCH, 2 * THREADS))>;
var<private> fetched: array<vec4u, SLOTS.x + SLOTS.y>;
// Where each slot's chunk is in the first panel, and how many values it has.
var<private> first_at: array<u32, SLOTS.x + SLOTS.y>;
var<private> first_count: array<i32, SLOTS.x + SLOTS.y>;

// Only the first `count` values are read, and the rest are 0.
fn load_chunk(operand: u32, at: u32, count: i32) -> vec4u {
  if VALUES[operand] < 8 {
    return chunk_of(load_quad(operand, at, count), load_quad(operand, at + 4 / VALUES[operand], min(count, CHUNK) - 4));
  }
  if count > 0 { return load_element(operand, at); }
  return vec4u();
}

fn panel_at(operand: u32, line: u32, chunk: u32) -> u32 {
  return operand * PANEL.x + line * CHUNKS[operand] + line / PADDED_LINES + chunk;
}

struct Slot { operand: u32, line: u32, chunk: u32, used: bool }

fn slot_of(index: u32, thread: u32) -> Slot {
  let operand = u32(index >= SLOTS.x);
  let line = thread / CHUNKS[operand] + (index - operand * SLOTS.x) * ROUND[operand];
  let fits = THREADS % CHUNKS[operand] == 0 && LINES[operand] % ROUND[operand] == 0;
  let used = fits || (thread / CHUNKS[operand] < ROUND[operand] && line < LINES[operand]);
  return Slot(operand, select(0, line, used), thread % CHUNKS[operand], used);
}

// The slot's stored line and column, in the panel that starts at `k`.
fn source_of(slot: Slot, tile: Tile, k: u32) -> vec2u {
  let window = window_of(slot.operand);
  let outer = select(tile.column, tile.row, slot.operand == A);
  if K_MAJOR[slot.operand] { return vec2(min(outer + slot.line, window.lines - 1), k + slot.chunk * CHUNK); }
  return vec2(k + slot.line, min(outer + slot.chunk * CHUNK, (window.columns - 1) / CHUNK * CHUNK));
}

// Fetches the last panel, and returns how many whole ones come before it.
fn fetch_last(tile: Tile, thread: u32) -> u32 {
  let whole = (tile.k_end - tile.k_first - 1) / TILE_K;
  for (var i = 0u; i < SLOTS.x + SLOTS.y; i++) {
    let slot = slot_of(i, thread);
    let first = source_of(slot, tile, tile.k_first);
    let last = source_of(slot, tile, tile.k_first + whole * TILE_K);
    first_at[i] = element_at(slot.operand, first.x, first.y);
    first_count[i] = select(count_from(slot.operand, 0, first.y), CHUNK, K_MAJOR[slot.operand] || VALUES[slot.operand] == CHUNK);
    fetched[i] = load_chunk(slot.operand, element_at(slot.operand, last.x, last.y), count_from(slot.operand, last.x, last.y));
  }
  return whole;
}

fn fetch(panel: u32) {
  for (var i = 0u; i < SLOTS.x + SLOTS.y; i++) {
    let operand = u32(i >= SLOTS.x);
    let step = select(window_of(operand).stride, 1, K_MAJOR[operand]) * TILE_K / VALUES[operand];
    fetched[i] = load_chunk(operand, first_at[i] + panel * step, first_count[i]);
  }
}

fn stage(thread: u32, base: u32) {
  for (var i = 0u; i < SLOTS.x + SLOTS.y; i++) {
    let slot = slot_of(i, thread);
    if slot.used { panels[base + panel_at(slot.operand, slot.line, slot.chunk)] = fetched[i]; }
  }
}
