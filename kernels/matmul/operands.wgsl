// Reads the matrices named in OPERANDS as they are stored, in lines, four values at a time, with zeros past the edges.
// An operand may be a window of columns: it has `columns` of them from `start`, in lines `stride` long.
// A_VEC and B_VEC are 4 where the stride allows vector loads, and 1 elsewhere.

#for [name, type, width] in OPERANDS
@bind var<storage> {{name}}: array<{{width === 4 ? `vec4<${type}>` : type}}>;
@param {{name}}_lines: u32;
@param {{name}}_columns: u32;
@param {{name}}_stride: u32;
@param {{name}}_start: u32;

// `column` is a multiple of 4. Loads are clamped rather than skipped, so that they can all be in flight at once.
fn {{name}}_quad(line: u32, column: u32) -> vec4<{{STAGE}}> {
  let base = min(line, p.{{name}}_lines - 1u) * p.{{name}}_stride + p.{{name}}_start;
#if width === 4
  let quad = {{name}}[(base + min(column, p.{{name}}_columns - 4u)) / 4u];
  let inside = line < p.{{name}}_lines && column < p.{{name}}_columns;
#else
  let columns = column + vec4u(0, 1, 2, 3);
  let at = base + min(columns, vec4u(p.{{name}}_columns - 1u));
  let quad = vec4({{name}}[at.x], {{name}}[at.y], {{name}}[at.z], {{name}}[at.w]);
  let inside = vec4(line < p.{{name}}_lines) & (columns < vec4u(p.{{name}}_columns));
#end
  return select(vec4<{{STAGE}}>(), {{type === STAGE ? 'quad' : `vec4<${STAGE}>(quad)`}}, inside);
}

// Four lines of four values.
fn {{name}}_block(line: u32, column: u32) -> mat4x4<{{STAGE}}> {
  return mat4x4(
    {{name}}_quad(line, column), {{name}}_quad(line + 1u, column),
    {{name}}_quad(line + 2u, column), {{name}}_quad(line + 3u, column),
  );
}
#end
