// GPT-2. Its linear layers are stored as [inputs, outputs], and are used that way round.

import { z } from 'zod';
import type { Tensor } from '../autograd/tensor';
import { linear, norm } from '../nn/layers';
import type { Parameters } from '../nn/parameters';
import { joined, range } from '../numbers';
import { attention } from '../ops/attention/attention';
import { packSequences, type Sequences } from '../ops/attention/sequences';
import { addDropout, dropout } from '../ops/combine';
import { embedding, selectRows } from '../ops/embedding';
import { type Linear, matmul } from '../ops/matmul/matmul';
import { type Block, observed, stackOf } from './blocks';
import { activation, assertTied, layerCount, noPrunedHeads, only, rate, size, withAliases } from './config';
import type { Architecture, Backbone, Head, Model } from './model';

const Config = z
  .object({
    vocab_size: size.default(50257),
    n_positions: size.default(1024),
    n_embd: size.default(768),
    n_layer: layerCount.default(12),
    n_head: size.default(12),
    n_inner: size.nullish(),
    activation_function: activation.default('gelu_tanh'),
    resid_pdrop: rate.default(0.1),
    embd_pdrop: rate.default(0.1),
    attn_pdrop: rate.default(0.1),
    layer_norm_epsilon: z.number().positive().default(1e-5),
    tie_word_embeddings: z.boolean().default(true),
    pad_token_id: z.int().nullish(),
    scale_attn_weights: only(true),
    is_causal: only(true),
    scale_attn_by_inverse_layer_idx: only(false),
    add_cross_attention: only(false),
    pruned_heads: noPrunedHeads,
  })
  .refine((config) => config.n_embd % config.n_head === 0, { path: ['n_head'], error: 'It must divide n_embd' });
type Config = z.output<typeof Config>;

function block(parameters: Parameters, layer: number, config: Config): Block<Sequences> {
  const { n_embd: hidden, n_head: heads, layer_norm_epsilon: eps } = config;
  const [name, inner] = [`transformer.h.${layer}`, config.n_inner ?? 4 * hidden];
  const conv1d = (part: string, inputs: number, outputs: number) =>
    linear(parameters, `${name}.${part}`, inputs, outputs, { form: 'nn' });
  const ln1 = norm(parameters, `${name}.ln_1`, hidden, eps);
  const qkv = conv1d('attn.c_attn', hidden, 3 * hidden);
  const attentionOutput = conv1d('attn.c_proj', hidden, hidden);
  const ln2 = norm(parameters, `${name}.ln_2`, hidden, eps);
  const intermediate = conv1d('mlp.c_fc', hidden, inner);
  const output = conv1d('mlp.c_proj', inner, hidden);

  return (input, sequences, options) => {
    const { random, rows, cache } = options;
    // Without dropout, the matmul's epilogue adds the residual.
    const withResidual = (residual: Tensor, project: Linear, x: Tensor) => {
      const drawn = random?.dropout(config.resid_pdrop);
      return drawn ? addDropout(residual, project(x), drawn) : project(x, { residual, dtype: 'f32' });
    };
    const projected = qkv(ln1(input, { half: 'only' })); // [tokens, 3 · hidden]
    const mixed =
      cache?.attend(cache.layers[layer], projected, heads) ??
      attention(projected, sequences, { heads, causal: true, dropout: random?.dropout(config.attn_pdrop) });
    const x = withResidual(selectRows(input, rows), attentionOutput, selectRows(mixed, rows));
    observed(options, `${name}.attn`, x);
    const y = withResidual(
      x,
      output,
      intermediate(ln2(x, { half: 'only' }), { activation: config.activation_function }),
    );
    return observed(options, `${name}.mlp`, y);
  };
}

function build(parameters: Parameters, config: Config, frozen?: boolean): Model {
  const { n_embd: hidden } = config;
  const tokenEmbeddings = parameters.add('transformer.wte.weight', [config.vocab_size, hidden], 'matrix', { frozen });
  const positions = parameters.add('transformer.wpe.weight', [config.n_positions, hidden], 'embedding');
  const stack = stackOf(parameters, config.n_layer, (layer) => block(parameters, layer, config));
  const finalNorm = norm(parameters, 'transformer.ln_f', hidden, config.layer_norm_epsilon);

  const backbone: Backbone = (batch, options = {}) => {
    const sequences = packSequences(
      parameters.device,
      batch.map(({ ids }) => ids.length),
    );
    const embedded = embedding(
      { table: tokenEmbeddings, ids: joined(batch.map(({ ids }) => ids)) },
      { table: positions, ids: joined(batch.map(({ ids, positions }) => positions ?? range(ids.length))) },
      // GPT-2 looks segment ids up among its token embeddings.
      ...(batch[0].types ? [{ table: tokenEmbeddings, ids: joined(batch.map(({ types }) => types ?? [])) }] : []),
    );
    const x = dropout(observed(options, 'transformer.wte', embedded), options.random?.dropout(config.embd_pdrop));
    return observed(options, 'transformer.ln_f', stack(x, sequences, options, finalNorm));
  };

  const addHead = (): Head => {
    assertTied(config);
    return (states, ids) => matmul(states, selectRows(tokenEmbeddings, ids), { form: 'nt', dtype: 'f32' });
  };
  return { backbone, addHead };
}

const ALIASES = {
  hidden_size: 'n_embd',
  max_position_embeddings: 'n_positions',
  num_attention_heads: 'n_head',
  num_hidden_layers: 'n_layer',
};

export const gpt2 = withAliases(ALIASES, Config).transform(
  (config): Architecture => ({
    classes: { start: 'GPT2', withHead: 'LMHeadModel' },
    prefix: 'transformer',
    hiddenSize: config.n_embd,
    layers: config.n_layer,
    vocabularySize: config.vocab_size,
    maxLength: config.n_positions,
    kind: 'decoder',
    linearForm: 'nn',
    tied: ['lm_head.weight', 'wte.weight'],
    headWeight: config.tie_word_embeddings ? 'wte.weight' : undefined,
    classifier: { output: 'score', dropouts: [0, 0], last: { padding: config.pad_token_id ?? undefined } },
    positions: (ids) => range(ids.length),
    build: (parameters, { dropout, freezeWords } = {}) =>
      build(
        parameters,
        dropout === undefined ? config : { ...config, resid_pdrop: dropout, embd_pdrop: dropout, attn_pdrop: dropout },
        freezeWords,
      ),
  }),
);
