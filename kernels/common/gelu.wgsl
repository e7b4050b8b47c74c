// gelu(x) = x Φ(x). ACTIVATION 'gelu' takes Φ from erf, as BERT does; 'gelu_tanh' from GPT-2's approximation.

// Φ is 0 or 1 in f32 well inside this range, and clamping to it keeps powers and exponentials finite.
fn tame(x: Vec) -> Vec { return clamp(x, Vec(-9.0), Vec(9.0)); }

#if ACTIVATION === 'gelu'
fn gaussian(x: Vec) -> Vec { return exp(-0.5 * x * x); }

// Abramowitz and Stegun 7.1.26: erf to within 1.5e-7.
fn cdf(x: Vec) -> Vec {
  let t = 1.0 / (1.0 + 0.3275911 * 0.7071067812 * abs(x));
  let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  let tail = 0.5 * series * gaussian(x);
  return select(tail, 1.0 - tail, x > Vec());
}

fn pdf(x: Vec) -> Vec { return 0.3989422804 * gaussian(x); }
#else
// (1 + tanh(u)) / 2 is the logistic function of 2u.
fn cdf(x: Vec) -> Vec { return 1.0 / (1.0 + exp(-1.5957691216 * x * (1.0 + 0.044715 * x * x))); }

fn pdf(x: Vec) -> Vec {
  let s = cdf(x);
  return s * (1.0 - s) * 1.5957691216 * (1.0 + 3.0 * 0.044715 * x * x);
}
#end

fn gelu(x: Vec) -> Vec { return x * cdf(tame(x)); }

fn gelu_slope(x: Vec) -> Vec {
  let t = tame(x);
  return cdf(t) + t * pdf(t);
}
