/** The user's mistake. Its message names the cause and the cure, and the command line exits with 2. */
export class InputError extends Error {
  override name = 'InputError';
}

/** A failure of the GPU, the network or a run that is no fault of the input. The command line exits with 1. */
export class RunError extends Error {
  override name = 'RunError';
}
