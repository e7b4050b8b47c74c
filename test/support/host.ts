// Each op's definition, over nested arrays of float64 scalars.

import { mix } from '../../src/nn/random';
import { offsetsOf, range } from '../../src/numbers';
import { add, constant, dot, erf, exp, log, mean, mul, pow, relu, sub, sum, tanh } from './scalar';

export const each = (x, change) => x.map((row, i) => row.map((value, j) => change(value, i, j)));
export const transpose = (x) => x[0].map((_, j) => x.map((row) => row[j]));

export function product(a, b, form) {
  const columns = form[1] === 't' ? b : transpose(b);
  return (form[0] === 't' ? transpose(a) : a).map((row) => columns.map((column) => dot(row, column)));
}

export const ACTIVATIONS = {
  gelu: (x) => mul(mul(x, 0.5), add(1, erf(mul(x, Math.SQRT1_2)))),
  gelu_tanh: (x) => mul(mul(x, 0.5), add(1, tanh(mul(add(x, mul(pow(x, 3), 0.044715)), Math.sqrt(2 / Math.PI))))),
};

const factor = (draw, { rate }) => (draw >= Math.floor(rate * 2 ** 32) ? 1 / (1 - rate) : 0);

export const dropout = (x, mask) =>
  mask ? each(x, (value, i, j) => mul(value, factor(mix(mix(i * x[0].length + j) + mask.key), mask))) : x;

export function logSoftmax(row) {
  const peak = row.reduce((most, { value }) => Math.max(most, value), Number.NEGATIVE_INFINITY);
  const shifted = row.map((value) => sub(value, peak));
  const normaliser = log(sum(shifted.map(exp)));
  return shifted.map((value) => sub(value, normaliser));
}

export const softmax = (row) => logSoftmax(row).map(exp);

export function layerNorm(row, weight, bias, eps) {
  const centre = mean(row);
  const centred = row.map((value) => sub(value, centre));
  const scale = pow(add(mean(centred.map((value) => mul(value, value))), eps), -0.5);
  return centred.map((value, j) => add(mul(mul(value, scale), weight[j]), bias[j]));
}

export function attention(qkv, lengths, { heads, causal, mask, relative }) {
  const size = qkv[0].length / 3 / heads;
  const part = (token, which, head) =>
    qkv[token].slice((which * heads + head) * size, (which * heads + head + 1) * size);
  const score = (query, key, head) => {
    const [q, k] = [part(query, 0, head), part(key, 1, head)];
    if (!relative) return dot(q, k);
    const { keys, biases, segmentKeys, segments } = relative;
    const ofHead = (row) => row.slice(head * size, (head + 1) * size);
    const others = [
      k,
      ofHead(keys[(keys.length - 1) / 2 + query - key]),
      ofHead(segmentKeys[Number(segments[query] !== segments[key])]),
    ];
    return sum(
      others.map((other, i) =>
        dot(
          ofHead(biases[i]).map((bias, d) => add(q[d], bias)),
          other,
        ),
      ),
    );
  };
  const attend = (start, length, query, head) => {
    const keys = range(causal ? query + 1 : length);
    const scores = keys.map((key) => mul(score(start + query, start + key, head), size ** -0.5));
    const kept = (key) => (mask ? factor(mix(mix(mix((start + query) * heads + head) + mask.key) + key), mask) : 1);
    const weights = softmax(scores).map((weight, key) => mul(weight, kept(key)));
    return transpose(keys.map((key) => part(start + key, 2, head))).map((values) => dot(weights, values));
  };
  const starts = offsetsOf(lengths);
  return lengths.flatMap((length, i) =>
    range(length).map((query) => range(heads).flatMap((head) => attend(starts[i], length, query, head))),
  );
}

export function hingeCosine(x, agree) {
  const terms = agree.map((agrees, i) => {
    const [u, v] = [x[2 * i], x[2 * i + 1]];
    const distance = sub(1, mul(dot(u, v), pow(mul(dot(u, u), dot(v, v)), -0.5)));
    return agrees ? distance : relu(sub(1, distance));
  });
  return mean(terms);
}

/** A row whose value counts, and whose gradient is dropped. */
export const frozen = (row) => row.map(({ value }) => constant(value));
