// Gives a workgroup its TILE_M x TILE_N tile of the output, and its slice of K.

// A slice's length, which is all of K unless K is split.
@param k_slice: u32;
@param k: u32;

struct Place { row: u32, column: u32, slice: u32, k_first: u32, k_end: u32 }

// Neighbouring workgroups walk down a band of 8 tiles before moving right, so that they share operands in the cache.
fn place_of(group: u32) -> Place {
  let down = (p.m + {{TILE_M - 1}}u) / {{TILE_M}}u;
  let across = (p.n + {{TILE_N - 1}}u) / {{TILE_N}}u;
  let slice = group / (down * across);
  let tile = group % (down * across);
  let top = tile / (8u * across) * 8u;
  let height = min(8u, down - top);
  let within = tile % (8u * across);
  let k_first = slice * p.k_slice;
  return Place((top + within % height) * {{TILE_M}}u, within / height * {{TILE_N}}u, slice, k_first, min(k_first + p.k_slice, p.k));
}
