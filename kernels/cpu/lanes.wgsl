// Whole-register loads and stores on lavapipe, where a subgroup is one SIMD register, for the arrays named in READ and WRITTEN.
//
// An access at a lane's own index is a gather, several times slower. But scalars from neighbouring addresses, each picked by
// a constant lane, are merged into one vector load. That needs addresses that the compiler can follow and the driver does not
// check, so the kernel must have no loop or branch, and its grid must fit its work exactly.

var<private> lane: u32;

// No binding is this long. Knowing it, the compiler turns what is added to an index into a displacement.
fn bounded(index: u32) -> u32 { return index & 0x3ffffffu; }

// `at` counts vectors of four, as the arrays do.
#for [name, type] in Object.entries({ ...READ, ...WRITTEN }).filter(([, bound]) => bound)
fn load_{{name}}(at: u32) -> f32 {
  var value = 0.0;
#for quad in LANES / 4
  let quad{{quad}} = vec4f({{name}}[at + {{quad}}u]);
#for i in 4
  value = {{quad || i ? `select(value, quad${quad}[${i}], lane == ${4 * quad + i}u)` : 'quad0[0]'}};
#end
#end
  return value;
}

#if name in WRITTEN
fn store_{{name}}(at: u32, value: f32) {
#for quad in LANES / 4
  {{name}}[at + {{quad}}u] = vec4<{{type}}>(vec4({{[0, 1, 2, 3].map((i) => `subgroupBroadcast(value, ${4 * quad + i}u)`)}}));
#end
}
#end
#end
