// The entry point. A kernel sets THREADS and defines `run(group, thread)`; a large grid arrives folded in two.
// One that also sets SUBGROUPS gets its subgroup's number as a third argument.

#let numbered = typeof SUBGROUPS !== 'undefined'

@param groups: u32;

@compute @workgroup_size({{THREADS}})
fn main(
  @builtin(workgroup_id) id: vec3u,
  @builtin(num_workgroups) grid: vec3u,
  @builtin(local_invocation_index) thread: u32,
#if numbered
  @builtin(subgroup_id) subgroup: u32,
#end
) {
  let group = (id.z * grid.y + id.y) * grid.x + id.x;
  if group < p.groups { run(group, thread{{numbered ? ', subgroup' : ''}}); }
}
