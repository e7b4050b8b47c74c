// XLNet's content stream, with no memory and no permutation: an encoder with relative positions and segments.

import { z } from 'zod';
import { type Tensor, tensor } from '../autograd/tensor';
import { linear, norm } from '../nn/layers';
import type { Parameters } from '../nn/parameters';
import { joined, range } from '../numbers';
import { attention } from '../ops/attention/attention';
import { packSequences, type Sequences } from '../ops/attention/sequences';
import { cast, dropout } from '../ops/combine';
import { reshape, transpose } from '../ops/core/movement';
import { embedding, selectRows } from '../ops/embedding';
import { matmul } from '../ops/matmul/matmul';
import { type Block, observed, stackOf } from './blocks';
import { activation, assertTied, layerCount, noPrunedHeads, only, rate, size, withAliases } from './config';
import type { Architecture, Backbone, Model } from './model';

/** XLNet has no limit of its own. This is the length that it was pretrained on. */
const MAX_LENGTH = 512;

const Config = z
  .object({
    vocab_size: size.default(32000),
    d_model: size.multipleOf(2),
    n_layer: layerCount,
    n_head: size,
    d_inner: size,
    ff_activation: activation.default('gelu'),
    dropout: rate.default(0.1),
    layer_norm_eps: z.number().positive().default(1e-12),
    clamp_len: z.int().default(-1),
    tie_word_embeddings: z.boolean().default(true),
    summary_type: only('last'),
    summary_use_proj: only(true),
    summary_activation: only('tanh'),
    summary_last_dropout: rate.default(0.1),
    attn_type: only('bi'),
    bi_data: only(false),
    pruned_heads: noPrunedHeads,
  })
  .refine((config) => config.d_model % config.n_head === 0, { path: ['n_head'], error: 'It must divide d_model' });
type Config = z.output<typeof Config>;

/** The constant encodings of the distances from 1 - length to length - 1, with their angles rounded as PyTorch's are. */
function sinusoids({ d_model: hidden, clamp_len: clamp }: Config, length: number): Float32Array {
  const { fround } = Math;
  const frequencies = range(hidden / 2).map((i) => fround(1 / fround(10_000 ** fround((2 * i) / hidden))));
  const table = new Float32Array((2 * length - 1) * hidden);
  for (const row of range(2 * length - 1)) {
    const distance = row + 1 - length;
    const clamped = clamp > 0 ? Math.max(-clamp, Math.min(distance, clamp)) : distance;
    frequencies.forEach((frequency, i) => {
      table[row * hidden + i] = Math.sin(fround(clamped * frequency));
      table[row * hidden + hidden / 2 + i] = Math.cos(fround(clamped * frequency));
    });
  }
  return table;
}

/** What every layer needs to know of a batch. */
interface Layout {
  sequences: Sequences;
  encodings: Tensor;
}

function block(parameters: Parameters, name: string, config: Config): Block<Layout> {
  const { d_model: hidden, d_inner: inner, n_head: heads, layer_norm_eps: eps } = config;
  const { precision: dtype } = parameters;
  const perHead = [heads, hidden / heads];
  const named = (...parts: string[]) => parts.map((part) => `${name}.rel_attn.${part}`);
  const stacked = parameters.add(named('q', 'k', 'v'), [hidden, ...perHead], 'embedding');
  const [o, r] = named('o', 'r').map((part) => parameters.add(part, [hidden, ...perHead], 'matrix'));
  const biases = parameters.add(named('r_w_bias', 'r_r_bias', 'r_s_bias'), perHead, 'embedding');
  const segmentKeys = parameters.add(named('seg_embed'), [2, ...perHead], 'embedding');
  const attentionNorm = norm(parameters, `${name}.rel_attn.layer_norm`, hidden, eps);
  const intermediate = linear(parameters, `${name}.ff.layer_1`, hidden, inner);
  const output = linear(parameters, `${name}.ff.layer_2`, inner, hidden);
  const outputNorm = norm(parameters, `${name}.ff.layer_norm`, hidden, eps);

  return (input, { sequences, encodings }, options) => {
    const { random, rows } = options;
    const draw = () => random?.dropout(config.dropout);
    // q, k and v are each [inputs, outputs], and go side by side for one matmul.
    const sideBySide = reshape(transpose(reshape(stacked, [3, hidden, hidden]), 0, 1), [hidden, 3 * hidden]);
    const qkv = matmul(input, cast(sideBySide, dtype));
    const relative = { keys: matmul(encodings, r), biases, segmentKeys };
    const mixed = attention(qkv, sequences, { heads, dropout: draw(), relative }); // [tokens, hidden]
    const x = attentionNorm(matmul(selectRows(mixed, rows), o, { form: 'nt' }), {
      residual: selectRows(input, rows),
      dropout: draw(),
      half: 'copy',
    });
    observed(options, `${name}.rel_attn`, x);
    const y = outputNorm(output(dropout(intermediate(x, { activation: config.ff_activation }), draw())), {
      residual: x,
      dropout: draw(),
      half: 'copy',
    });
    return observed(options, `${name}.ff`, y);
  };
}

function build(parameters: Parameters, config: Config, frozen?: boolean): Model {
  const { device } = parameters;
  const tokenEmbeddings = parameters.add(
    'transformer.word_embedding.weight',
    [config.vocab_size, config.d_model],
    'embedding',
    {
      frozen,
    },
  );
  const stack = stackOf(parameters, config.n_layer, (i) => block(parameters, `transformer.layer.${i}`, config));

  const backbone: Backbone = (batch, options = {}) => {
    const drop = (x: Tensor) => dropout(x, options.random?.dropout(config.dropout));
    const lengths = batch.map(({ ids }) => ids.length);
    const longest = lengths.reduce((a, b) => Math.max(a, b));
    const types = joined(batch.map(({ ids, types }) => types ?? ids.map(() => 0)));
    const layout = {
      sequences: packSequences(device, lengths, types),
      encodings: drop(tensor(device, sinusoids(config, longest), [2 * longest - 1, config.d_model])),
    };
    const embedded = embedding({ table: tokenEmbeddings, ids: joined(batch.map(({ ids }) => ids)) });
    return drop(stack(drop(observed(options, 'transformer.word_embedding', embedded)), layout, options));
  };

  const addHead = () => {
    assertTied(config);
    const bias = parameters.add('lm_loss.bias', [config.vocab_size], 'bias');
    return (states: Tensor) => matmul(states, tokenEmbeddings, { form: 'nt', bias, dtype: 'f32' });
  };
  return { backbone, addHead };
}

const ALIASES = {
  n_token: 'vocab_size',
  hidden_size: 'd_model',
  num_attention_heads: 'n_head',
  num_hidden_layers: 'n_layer',
};

export const xlnet = withAliases(ALIASES, Config).transform(
  (config): Architecture => ({
    classes: { start: 'XLNet', withHead: 'LMHeadModel' },
    prefix: 'transformer',
    hiddenSize: config.d_model,
    layers: config.n_layer,
    vocabularySize: config.vocab_size,
    maxLength: MAX_LENGTH,
    tied: ['lm_loss.weight', 'word_embedding.weight'],
    kind: 'encoder',
    linearForm: 'nt',
    framing: {
      specialTokens: { cls_token: '<cls>', sep_token: '<sep>', mask_token: '<mask>' },
      secondType: 1,
      lastClassType: 2,
    },
    headWeight: config.tie_word_embeddings ? 'lm_loss.bias' : undefined,
    classifier: {
      dense: { name: 'sequence_summary.summary', activation: 'tanh' },
      output: 'logits_proj',
      dropouts: [0, config.summary_last_dropout],
      last: {},
    },
    positions: (ids) => range(ids.length),
    build: (parameters, { dropout = config.dropout, freezeWords } = {}) =>
      build(parameters, { ...config, dropout }, freezeWords),
  }),
);
