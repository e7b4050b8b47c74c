// Takes the place of common/elementwise.wgsl, and of a kernel's @tensor lines, whose names are in READ and WRITTEN. A workgroup is
// one subgroup, and takes RUN values, a register at a time.

#include "common/vector"
#include "cpu/lanes"

#for [name, type] in Object.entries({ ...READ, ...WRITTEN })
const has_{{name}} = {{Boolean(type)}};
#if type
@bind var<storage{{name in WRITTEN ? ', read_write' : ''}}> {{name}}: array<vec4<{{type}}>>;
#else
fn load_{{name}}(i: u32) -> f32 { return 0.0; }
fn store_{{name}}(i: u32, value: f32) {}
#end
#end

@compute @workgroup_size({{LANES}})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(subgroup_invocation_id) invocation: u32) {
  lane = invocation;
#for item in RUN / LANES
  apply(bounded(id.x * {{RUN / 4}}u) + {{(item * LANES) / 4}}u);
#end
}
