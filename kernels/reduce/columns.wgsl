// The sums of column-gradients.wgsl, in a dispatch of their own.

#include "common/vector"
#include "common/entry"
#include "reduce/column-gradients"

// The length of a row, in vectors.
@param width: u32;

fn run(group: u32, thread: u32) { sum_gradients(group, thread); }
