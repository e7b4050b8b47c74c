// A few hundred made-up comparisons, so that training works with no download. They were written and labelled by a
// language model (model-labelled): good for a first run, and no benchmark.

import test from './sample/test.csv';
import train from './sample/train.csv';
import valid from './sample/valid.csv';

export const SAMPLE = { train, valid, test };
