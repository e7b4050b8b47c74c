// The papers' tables: for each row, the published figures and how to get ours.

// biome-ignore-all lint/suspicious/noApproximativeNumericConstant: these are scores, whatever they resemble

import { type Experiment, type Method, MODELS, slug } from './runs';

/** What a run is scored on. `predictions` names its file: the plain one is the test split, as the paper decodes it. */
export interface Test {
  /** By default the run's own data set, and its test split. */
  data?: string;
  whole?: boolean;
  reversed?: boolean;
  decoding?: 'filter' | 'constrained';
  /** Only the sentences with this many relations are scored. */
  relations?: [least: number, most: number];
}

/** A baseline with no transformer, by the paper's name for it. `model` is the encoder whose token embeddings it reads. */
export interface Classical {
  name: string;
  data: string;
  model?: string;
}

export interface TableRow {
  /** `--rows` names rows by the parts of this, which `/` separates. */
  id: string;
  /** In the order of the table's `metrics`. */
  paper: number[];
  /** A row has one of these three. */
  experiment?: Experiment;
  classical?: Classical;
  /** The data set whose most frequent training label is the answer. */
  majority?: string;
  test: Test;
}

export interface Table {
  title: string;
  task: 'cort' | 'gcre';
  /** Paths into a task's scores. */
  metrics: string[];
  /** The one that gets an interval and a difference. */
  headline: string;
  rows: TableRow[];
}

/** A method, or the name of a classical baseline, and its published figures. */
type Line = [name: string, ...paper: number[]];

const CORT = {
  task: 'cort',
  headline: 'macroF1',
  metrics: ['accuracy', 'macroF1', 'f1.better', 'f1.worse', 'f1.same'],
} as const;
const GCRE = { task: 'gcre', headline: 'f1', metrics: ['precision', 'recall', 'f1'] } as const;

function table(kind: typeof CORT | typeof GCRE, title: string, rows: TableRow[][]): Table {
  const width = Math.max(...rows.flat().map(({ paper }) => paper.length));
  return { ...kind, metrics: kind.metrics.slice(0, width), title, rows: rows.flat() };
}

const USUAL_MODELS: Partial<Record<Method, string>> = {
  'multi-stage': MODELS.bert,
  tagger: MODELS.bert,
  crf: MODELS.bert,
  gcre: MODELS.gpt2,
  plain: MODELS.gpt2,
};

/** Lines that share a data set and a test. A name with a capital is a classical baseline's. `group` ends each row's id. */
function rows(
  group: string,
  { test = {}, ...shared }: Partial<Experiment> & { test?: Test },
  lines: Line[],
): TableRow[] {
  return lines.flatMap(([name, ...paper]): TableRow[] => {
    const { data = 'camera' } = shared;
    const idOf = (head: string) => [head, group].filter(Boolean).join('/');
    const row = { id: idOf(name), paper, test };
    if (/[A-Z]/.test(name)) return [{ ...row, classical: { name, data } }];
    if (name === 'majority') return [{ ...row, majority: data }];
    const method = name as Method;
    const experiment = { method, model: USUAL_MODELS[method] ?? MODELS.roberta, data, ...shared };
    // What is ours stands beside the paper's figure for its own method.
    const ours = (own: Method) => ({ ...row, experiment: { ...experiment, method: own }, id: idOf(own) });
    if (method === 'cort' && experiment.model !== MODELS.xlnet)
      return [{ ...row, experiment }, ours('cort-verbalizer')];
    if (method !== 'gcre') return [{ ...row, experiment }];
    return [
      { ...row, experiment, test: { ...test, decoding: 'filter' } },
      { ...row, experiment, test: { ...test, decoding: 'constrained' }, id: idOf('gcre/constrained') },
      ...(experiment.variant ? [] : [ours('gcre-likely')]),
    ];
  });
}

const reversed = { test: { reversed: true } };

const withEncoder = (name: 'roberta' | 'bert' | 'xlnet', lines: Line[]) => [
  ...rows(
    `${name}/original`,
    { model: MODELS[name] },
    lines.map(([method, ...paper]) => [method, ...paper.slice(0, 2)]),
  ),
  ...rows(
    `${name}/reversed`,
    { model: MODELS[name], ...reversed },
    lines.map(([method, ...paper]) => [method, ...paper.slice(2)]),
  ),
];

const withPrompt = (prompt: string, ...paper: number[]) => {
  const variant = prompt === 'comparative relations tuple:' ? undefined : { name: slug(prompt), settings: { prompt } };
  return rows(slug(prompt), { variant }, [['gcre', ...paper]]);
};

const MANY = Number.POSITIVE_INFINITY;

export const TABLES: Record<string, Table> = {
  'cort-2': table(CORT, 'CORT, Table 2: all methods', [
    rows('camera', {}, [
      ['Rule', 0.609, 0.467, 0.753, 0.263, 0.384],
      ['majority', 0.647, 0.262, 0.786, 0, 0],
      ['Extra Trees', 0.647, 0.285, 0.784, 0, 0.07],
      ['Random Forest', 0.661, 0.327, 0.792, 0.054, 0.136],
      ['k-Neighbors', 0.636, 0.373, 0.782, 0.083, 0.254],
      ['SGD Classifier', 0.675, 0.439, 0.808, 0.141, 0.368],
      ['Decision Tree', 0.616, 0.451, 0.779, 0.351, 0.222],
      ['AdaBoost', 0.661, 0.488, 0.778, 0.346, 0.341],
      ['SVM', 0.726, 0.552, 0.838, 0.46, 0.359],
      ['XGBoost', 0.731, 0.559, 0.83, 0.379, 0.468],
      ['Logistic Regression', 0.72, 0.583, 0.821, 0.441, 0.488],
      ['Feature CRF', 0.777, 0.649, 0.85, 0.394, 0.703],
      ['RNN-Capsule', 0.675, 0.529, 0.809, 0.328, 0.451],
      ['multi-stage', 0.661, 0.498, 0.785, 0.228, 0.482],
      ['fine-tuning', 0.857, 0.802, 0.916, 0.677, 0.814],
      ['fine-tuning-swap', 0.852, 0.822, 0.897, 0.711, 0.857],
      ['prompt', 0.877, 0.826, 0.931, 0.719, 0.829],
      ['prompt-swap', 0.871, 0.847, 0.906, 0.736, 0.9],
      ['cort', 0.885, 0.861, 0.918, 0.784, 0.88],
    ]),
    rows('compsent-19', { data: 'compsent-19' }, [
      ['majority', 0.739, 0.425, 0.85, 0],
      ['Extra Trees', 0.764, 0.574, 0.859, 0.289],
      ['Random Forest', 0.777, 0.614, 0.865, 0.364],
      ['k-Neighbors', 0.736, 0.604, 0.832, 0.376],
      ['SGD Classifier', 0.739, 0.662, 0.823, 0.5],
      ['Decision Tree', 0.707, 0.649, 0.792, 0.505],
      ['AdaBoost', 0.726, 0.653, 0.812, 0.494],
      ['SVM', 0.758, 0.684, 0.837, 0.531],
      ['XGBoost', 0.768, 0.685, 0.846, 0.523],
      ['Logistic Regression', 0.761, 0.673, 0.843, 0.503],
      ['RNN-Capsule', 0.672, 0.563, 0.781, 0.344],
      ['multi-stage', 0.79, 0.683, 0.867, 0.5],
      ['fine-tuning', 0.844, 0.797, 0.895, 0.699],
      ['fine-tuning-swap', 0.908, 0.881, 0.937, 0.824],
      ['prompt', 0.892, 0.857, 0.927, 0.788],
      ['prompt-swap', 0.924, 0.899, 0.949, 0.85],
      ['cort', 0.933, 0.913, 0.955, 0.871],
    ]),
  ]),
  'cort-3': table(CORT, "CORT, Table 3: CameraReview with the test split's targets swapped", [
    rows('', reversed, [
      ['RNN-Capsule', 0.249, 0.284, 0.235, 0.199, 0.418],
      ['multi-stage', 0.3, 0.334, 0.287, 0.253, 0.463],
      ['fine-tuning', 0.221, 0.356, 0.143, 0.064, 0.862],
      ['prompt', 0.252, 0.354, 0.134, 0.162, 0.767],
      ['cort', 0.885, 0.861, 0.784, 0.918, 0.88],
    ]),
  ]),
  'cort-4': table(CORT, 'CORT, Table 4: three encoders on CameraReview', [
    withEncoder('roberta', [
      ['fine-tuning', 0.857, 0.802, 0.221, 0.356],
      ['prompt', 0.877, 0.826, 0.252, 0.354],
      ['cort', 0.885, 0.861, 0.885, 0.861],
    ]),
    withEncoder('bert', [
      ['fine-tuning', 0.787, 0.714, 0.224, 0.32],
      ['prompt', 0.807, 0.733, 0.238, 0.335],
      ['cort', 0.818, 0.775, 0.818, 0.775],
    ]),
    withEncoder('xlnet', [
      ['fine-tuning', 0.793, 0.731, 0.246, 0.362],
      ['prompt', 0.796, 0.727, 0.244, 0.348],
      ['cort', 0.846, 0.804, 0.846, 0.804],
    ]),
  ]),
  'cort-5': table(CORT, 'CORT, Table 5: trained on CameraReview, tested elsewhere', [
    rows('compsent-08', { test: { data: 'compsent-08' } }, [
      ['fine-tuning', 0.833, 0.787, 0.888, 0.646, 0.827],
      ['prompt', 0.855, 0.798, 0.9, 0.561, 0.933],
      ['cort', 0.828, 0.781, 0.879, 0.635, 0.829],
    ]),
    rows('compsent-19', { test: { data: 'compsent-19', whole: true } }, [
      ['fine-tuning', 0.778, 0.702, 0.855, 0.55],
      ['prompt', 0.785, 0.74, 0.862, 0.618],
      ['cort', 0.863, 0.844, 0.909, 0.78],
    ]),
  ]),
  'cort-6': table(CORT, 'CORT, Table 6: ablations on CameraReview', [
    rows('', {}, [
      ['cort', 0.885, 0.861],
      ['without-module', 0.863, 0.83],
      ['without-mirror', 0.885, 0.841],
      ['without-cls', 0.868, 0.828],
      ['without-mask', 0.874, 0.845],
    ]),
  ]),
  'gcre-2': table(GCRE, 'GCRE-GPT, Table 2: all methods', [
    rows('camera', {}, [
      ['Feature CRF', 0.151, 0.215, 0.178],
      ['tagger', 0.289, 0.414, 0.341],
      ['crf', 0.279, 0.454, 0.345],
      ['plain', 0.375, 0.284, 0.323],
      ['gcre', 0.419, 0.329, 0.368],
    ]),
    rows('compsent-08', { data: 'compsent-08' }, [
      ['Feature CRF', 0, 0, 0],
      ['tagger', 0.097, 0.097, 0.097],
      ['crf', 0.118, 0.103, 0.11],
      ['plain', 0.275, 0.213, 0.24],
      // Printed as 0.232, 0.248 and 0.267, which cannot be a precision, a recall and their F1.
      ['gcre', 0.267, 0.232, 0.248],
    ]),
  ]),
  'gcre-3': table(GCRE, "GCRE-GPT, Table 3: CameraReview, by a sentence's number of relations", [
    rows('one', { test: { relations: [1, 1] } }, [
      ['Feature CRF', 0.165, 0.238, 0.195],
      ['tagger', 0.236, 0.354, 0.283],
      ['crf', 0.229, 0.392, 0.289],
      ['plain', 0.322, 0.32, 0.321],
      ['gcre', 0.386, 0.392, 0.389],
    ]),
    rows('two', { test: { relations: [2, 2] } }, [
      ['Feature CRF', 0.119, 0.138, 0.128],
      ['tagger', 0.348, 0.34, 0.344],
      ['crf', 0.198, 0.277, 0.231],
      ['plain', 0.422, 0.287, 0.342],
      ['gcre', 0.388, 0.277, 0.323],
    ]),
    rows('more', { test: { relations: [3, MANY] } }, [
      ['Feature CRF', 0.152, 0.245, 0.187],
      ['tagger', 0.341, 0.588, 0.432],
      ['crf', 0.428, 0.725, 0.538],
      ['plain', 0.537, 0.216, 0.308],
      ['gcre', 0.6, 0.265, 0.367],
    ]),
  ]),
  'gcre-4': table(GCRE, 'GCRE-GPT, Table 4: trained with joined sentences, tested on those with several relations', [
    rows('', { variant: { name: 'joined', settings: { augment: 1 } }, test: { relations: [2, MANY] } }, [
      ['tagger', 0.118, 0.455, 0.188],
      ['crf', 0.115, 0.444, 0.183],
      ['plain', 0.335, 0.237, 0.277],
      ['gcre', 0.402, 0.29, 0.337],
    ]),
  ]),
  'gcre-5': table(GCRE, 'GCRE-GPT, Table 5: prompts on CameraReview', [
    withPrompt('Let me see:', 0.387, 0.141, 0.206),
    // Our copy of the paper has only this row's F1.
    withPrompt('[SEP]', Number.NaN, Number.NaN, 0.322),
    withPrompt('generate relations:', 0.367, 0.289, 0.323),
    withPrompt('My name:', 0.36, 0.297, 0.326),
    withPrompt('relations:', 0.393, 0.316, 0.35),
    withPrompt('comparative relations:', 0.41, 0.308, 0.352),
    withPrompt('comparative relations tuple:', 0.419, 0.329, 0.368),
  ]),
};
