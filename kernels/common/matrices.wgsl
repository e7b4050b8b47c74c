// Subgroup matrices of FRAGMENT_M x FRAGMENT_N x FRAGMENT_K, with f32 sums. Include this first, and then chunks.wgsl.

enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);

// These types name their columns first.
alias Left = subgroup_matrix_left<Operand, FRAGMENT_K, FRAGMENT_M>;
alias Right = subgroup_matrix_right<Operand, FRAGMENT_N, FRAGMENT_K>;
alias Sums = subgroup_matrix_result<f32, FRAGMENT_N, FRAGMENT_M>;
