// What every attention kernel shares.

const SCALE = inverseSqrt(f32(HEAD_SIZE));
// The parts of a row of `qkv`.
const QUERY = 0u;
const KEY = 1u;
const VALUE = 2u;
// Going backward, these stand beside them.
const UPSTREAM = 3u;
const RESULT = 4u;
// Lower than any score, and finite.
const MASKED = -1e30;
