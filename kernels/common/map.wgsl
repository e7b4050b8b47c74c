// An elementwise kernel that has no loop or branch of its own. It names its arrays and their types in READ and WRITTEN, and its
// `apply(i)` calls `load_NAME(i)` and `store_NAME(i, value)`.
//
// With LANES, a workgroup is one subgroup and takes RUN values, a register at a time (see lanes.wgsl).

#let arrays = Object.entries({ ...READ, ...WRITTEN }).filter(([, type]) => type)
#let stored = (type) => (LANES || VEC === 4 ? `vec4<${type}>` : type)
#for [name, type] in arrays
@bind var<storage{{name in WRITTEN ? ', read_write' : ''}}> {{name}}: array<{{stored(type)}}>;
#end

#if LANES
#include "common/vector"
#include "common/lanes"

@compute @workgroup_size({{LANES}})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(subgroup_invocation_id) invocation: u32) {
  lane = invocation;
#for item in RUN / LANES
  apply(bounded(id.x * {{RUN / 4}}u) + {{(item * LANES) / 4}}u);
#end
}
#else
#include "common/elementwise"

#for [name, type] in arrays
fn load_{{name}}(i: u32) -> Vec { return Vec({{name}}[i]); }
#if name in WRITTEN
fn store_{{name}}(i: u32, value: Vec) { {{name}}[i] = {{stored(type)}}(value); }
#end
#end
#end
