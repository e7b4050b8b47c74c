// Gives a workgroup its TILE_M x TILE_N tile of the output, and its slice of K.

@param k: u32;
// A slice's length, which is all of K unless K is split.
@param k_slice: u32;

struct Tile { row: u32, column: u32, slice: u32, k_first: u32, k_end: u32 }

// Neighbouring workgroups walk down a band of this many tiles before moving right, so that they share operands in the cache.
const BAND = 8u;

fn tile_of(group: u32) -> Tile {
  let down = (p.m + TILE_M - 1) / TILE_M;
  let across = (p.n + TILE_N - 1) / TILE_N;
  let slice = group / (down * across);
  let index = group % (down * across);
  let top = index / (BAND * across) * BAND;
  let height = min(BAND, down - top);
  let within = index % (BAND * across);
  let k_first = slice * p.k_slice;
  return Tile((top + within % height) * TILE_M, within / height * TILE_N, slice, k_first, min(k_first + p.k_slice, p.k));
}
