// What the elementwise ops need and WGSL lacks, or leaves undefined at the edges.

// exp may give anything once it overflows, so its argument is never positive.
fn sigmoid(x: Vec) -> Vec {
  let e = exp(-abs(x));
  return select(e, Vec(1), x >= Vec()) / (1.0 + e);
}

// Some GPUs give NaN for a large argument, and lose a small one's digits.
fn safe_tanh(x: Vec) -> Vec {
  let square = x * x;
  let series = x * (1.0 + square * (-1.0 / 3.0 + square * 2.0 / 15.0));
  return select(tanh(clamp(x, Vec(-10), Vec(10))), series, square < Vec(0.01));
}

// log(1 + x), for an x that 1 + x would round away.
fn log1p(x: Vec) -> Vec {
  return select(log(1.0 + x), x * (1.0 + x * (-0.5 + x / 3.0)), abs(x) < Vec(0.01));
}

// WGSL's pow is only for a positive x. A negative one has a power if n is whole, and otherwise its root is NaN.
fn power(x: Vec, n: Vec) -> Vec {
  let odd = fract(0.5 * n) == Vec(0.5);
  let magnitude = select(pow(abs(x), n), Vec(), (x == Vec()) & (n > Vec()));
  let signed = select(magnitude, -magnitude, odd & (x < Vec()));
  return select(select(signed, sqrt(x), (x < Vec()) & (fract(n) != Vec())), Vec(1), n == Vec());
}
