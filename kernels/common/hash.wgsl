// Counter-based random bits. `mix` in src/nn/random.ts is the same hash.

fn hash_each(value: Index) -> Index {
  var h = (value ^ (value >> Index(16))) * 0x7feb352du;
  h = (h ^ (h >> Index(15))) * 0x846ca68bu;
  return h ^ (h >> Index(16));
}

fn hash(value: u32) -> u32 { return vec4u(hash_each(Index(value))).x; }
