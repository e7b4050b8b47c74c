// Declares as much of a checkpoint's model as a reference asks about.

import type { Tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import { validate } from '../formats/files';
import { loadTrained } from '../models/adapter';
import { type Checkpoint, loadWeights } from '../models/checkpoint';
import { addClassifier } from '../models/classifier';
import { labelsOf } from '../models/labels';
import type { Backbone, ForwardOptions, Head } from '../models/model';
import type { Parameters } from '../nn/parameters';
import { cortModel } from '../tasks/cort/model';
import { CortSettings } from '../tasks/cort/settings';
import { trainedAs } from '../train/predictor';
import type { ReferenceInputs } from './inputs';

export interface Subject {
  backbone: Backbone;
  head?: Head;
  /** A row of logits for each sequence. */
  classifier?: (batch: ReferenceInputs['batch'], options?: ForwardOptions) => Tensor;
}

/** `head` is what the reference's logits or loss come from, if it has any. */
export async function loadSubject(
  parameters: Parameters,
  checkpoint: Checkpoint,
  head?: 'language' | 'classifier',
): Promise<Subject> {
  const { architecture, folder } = checkpoint;
  const trained = trainedAs(checkpoint);
  if (head === 'classifier' && trained?.task === 'cort') {
    const { backbone, logits } = cortModel(
      parameters,
      architecture,
      validate(CortSettings, { ...trained.settings, freezeWords: false }, folder.name),
    );
    await loadTrained(parameters, checkpoint);
    return { backbone, classifier: logits };
  }
  const { backbone, addHead } = architecture.build(parameters);
  const subject: Subject = { backbone, head: head === 'language' ? addHead() : undefined };
  if (head === 'classifier') {
    const { labels } = labelsOf(checkpoint.config) ?? {};
    if (!labels) throw new InputError(`The reference has a classifier's logits, but ${folder.name} is no classifier.`);
    subject.classifier = addClassifier(parameters, architecture, backbone, labels.length);
  }
  await loadWeights(parameters, checkpoint);
  return subject;
}
