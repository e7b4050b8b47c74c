// Appends one new token of each sequence to the KV cache, and attends over that. A workgroup takes one head of one token, and
// THREADS keys at a time. Each invocation scores a key, and then takes a part of the head in a slice of the values.
//
// Where a GROUP of heads shares its keys and values, their workgroups would race to append them, so that is done beforehand.

#include "common/rowwise"
#include "attention/constants"

@tensor qkv;
// For each token: the first slot that it sees, and its own. With `paths`, these are places in that list of slots.
@bind var<storage> spans: array<vec2u>;
#if paths
@bind var<storage> paths: array<u32>;
fn slot_at(place: u32) -> u32 { return paths[place]; }
#else
fn slot_at(place: u32) -> u32 { return place; }
#end
@tensor(read_write) cache;
@tensor(read_write) y;
@param heads: u32;

const WIDTH = HEAD_SIZE / VEC;
const ACROSS = min(WIDTH, THREADS);
const SLICES = THREADS / ACROSS;
const ITEMS = (WIDTH + ACROSS - 1) / ACROSS;

var<workgroup> weights: array<f32, THREADS>;
var<workgroup> shares: array<Vec, THREADS>;

fn head_at(row: u32, parts: u32, part: u32, head: u32) -> u32 { return ((row * parts + part) * p.heads + head) * WIDTH; }
fn cached_at(place: u32, part: u32, head: u32) -> u32 { return ((2 * slot_at(place) + part - KEY) * p.heads + head) / GROUP * WIDTH; }

fn run(group: u32, thread: u32) {
  let token = group / p.heads;
  let head = group % p.heads;
  let last = spans[token].y;
  for (var i = thread; GROUP == 1 && i < 2 * WIDTH; i += THREADS) {
    store_cache(cached_at(last, KEY + i / WIDTH, head) + i % WIDTH, load_qkv(head_at(token, 3, KEY + i / WIDTH, head) + i % WIDTH));
  }
  storageBarrier();

  let slice = thread / ACROSS;
  var largest_score = MASKED;
  var sum = 0.0;
  var mixed: array<Vec, ITEMS>;
  for (var first = spans[token].x; first <= last; first += THREADS) {
    let key = cached_at(min(first + thread, last), KEY, head);
    var products = Vec();
    for (var i = 0u; i < WIDTH; i++) { products = fma(load_qkv(head_at(token, 3, QUERY, head) + i), load_cache(key + i), products); }
    let score = select(MASKED, SCALE * total(products), first + thread <= last);
    let new_max = max(largest_score, row_max(score, thread));
    let rescale = exp(largest_score - new_max);
    largest_score = new_max;
    weights[thread] = exp(score - new_max);
    sum = fma(sum, rescale, weights[thread]);
    for (var i = 0u; i < ITEMS; i++) { mixed[i] *= rescale; }
    workgroupBarrier();
    for (var at = slice; at < min(THREADS, last + 1 - first); at += SLICES) {
      let value = cached_at(first + at, VALUE, head);
      for (var i = 0u; i < ITEMS; i++) {
        mixed[i] = fma(Vec(weights[at]), load_cache(value + min(i * ACROSS + thread % ACROSS, WIDTH - 1)), mixed[i]);
      }
    }
    workgroupBarrier();
  }

  let reciprocal = 1.0 / row_sum(sum, thread);
  shares[thread] = mixed[0];
  workgroupBarrier();
  if slice > 0 { return; }
  // A head has several items only if there is one slice.
  for (var other = 1u; other < SLICES; other++) { mixed[0] += shares[other * ACROSS + thread]; }
  for (var i = 0u; i < ITEMS; i++) {
    if i * ACROSS + thread < WIDTH { store_y(head_at(token, 1, 0, head) + i * ACROSS + thread, reciprocal * mixed[i]); }
  }
}
