// Reads A and B as they are stored, in lines. An operand may be a window of its matrix: `columns` of them from `start`, in lines
// `stride` long. An element of its array holds A_VEC or B_VEC values: as many as that layout allows, up to 16 bytes.

#let element = (type, values) => (values === 8 ? 'vec4u' : values === 4 ? `vec4<${type}>` : type)
@bind var<storage> a: array<{{element(a, A_VEC)}}>;
@bind var<storage> b: array<{{element(b, B_VEC)}}>;
@param a_window: vec4u;
@param b_window: vec4u;

// An `operand` argument is one of these, and indexes the constants that come in pairs. Compilers fold it away.
const A = 0u;
const B = 1u;
const VALUES = vec2u(A_VEC, B_VEC);
const K_MAJOR = vec2(A_K_MAJOR, B_K_MAJOR);

struct Window { lines: u32, columns: u32, stride: u32, start: u32 }

fn window_of(operand: u32) -> Window {
  let given = select(p.b_window, p.a_window, operand == A);
  return Window(given.x, given.y, given.z, given.w);
}

fn element_at(operand: u32, line: u32, column: u32) -> u32 {
  let window = window_of(operand);
  return (line * window.stride + window.start + column) / VALUES[operand];
}

// The bits of eight f16 values, or else of the element as f32.
fn load_element(operand: u32, at: u32) -> vec4u {
  if operand == A { return bitcast<vec4u>(vec4({{element('f32', A_VEC)}}(a[at]))); }
  return bitcast<vec4u>(vec4({{element('f32', B_VEC)}}(b[at])));
}

// Four values from element `at` on. Only the first `count` are read, and the rest are 0.
fn load_quad(operand: u32, at: u32, count: i32) -> vec4f {
  var bits = vec4u();
  if VALUES[operand] == 4 {
    if count > 0 { bits = load_element(operand, at); }
  } else {
    for (var i = 0; i < 4; i++) {
      if i < count { bits[i] = load_element(operand, at + u32(i)).x; }
    }
  }
  return bitcast<vec4f>(bits);
}

// How many values of a line lie at or after `column`: none, if the line is past the last.
fn count_from(operand: u32, line: u32, column: u32) -> i32 {
  let window = window_of(operand);
  return select(0, i32(window.columns) - i32(column), line < window.lines);
}

fn quad_at(operand: u32, line: u32, column: u32) -> vec4f {
  return load_quad(operand, element_at(operand, line, column), count_from(operand, line, column));
}
