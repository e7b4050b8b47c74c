// The Llama family: a pre-norm decoder with rotary positions, RMSNorm, SwiGLU and grouped-query attention.

import { z } from 'zod';
import { type Tensor, tensor } from '../autograd/tensor';
import { linear, norm } from '../nn/layers';
import type { Parameters } from '../nn/parameters';
import { joined, range } from '../numbers';
import { attention } from '../ops/attention/attention';
import { rotary } from '../ops/attention/rotary';
import { packSequences, type Sequences } from '../ops/attention/sequences';
import { embedding, selectRows } from '../ops/embedding';
import { matmul } from '../ops/matmul/matmul';
import { swiglu } from '../ops/swiglu';
import { type Block, observed, stackOf } from './blocks';
import { layerCount, only, rate, size, unset } from './config';
import type { Architecture, Backbone, Head, Model } from './model';
import { anglesOf, withRope } from './rope';

const Config = withRope({
  vocab_size: size.default(32000),
  hidden_size: size.default(4096),
  intermediate_size: size.default(11008),
  num_hidden_layers: layerCount.default(32),
  num_attention_heads: size.default(32),
  num_key_value_heads: size.nullish(),
  head_dim: size.nullish(),
  max_position_embeddings: size.default(2048),
  rms_norm_eps: z.number().positive().default(1e-6),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  attention_dropout: rate.default(0),
  pad_token_id: z.int().nullish(),
  tie_word_embeddings: z.boolean().default(false),
  hidden_act: z.enum(['silu', 'swish'], 'versus implements only "silu"').optional(),
  is_causal: only(true),
  sliding_window: unset,
})
  .transform((config) => ({
    ...config,
    num_key_value_heads: config.num_key_value_heads ?? config.num_attention_heads,
    head_dim: config.head_dim ?? config.hidden_size / config.num_attention_heads,
  }))
  .refine((config) => config.head_dim % 2 === 0, {
    path: ['num_attention_heads'],
    error: 'A head must have an even size',
  })
  .refine((config) => config.num_attention_heads % config.num_key_value_heads === 0, {
    path: ['num_key_value_heads'],
    error: 'It must divide num_attention_heads',
  });
type Config = z.output<typeof Config>;

/** What every layer needs to know of a batch. */
interface Layout {
  sequences: Sequences;
  angles: Tensor;
}

const RMS = { rms: true };

function block(parameters: Parameters, layer: number, config: Config): Block<Layout> {
  const { hidden_size: hidden, intermediate_size: inner, num_attention_heads: heads, rms_norm_eps: eps } = config;
  const [queries, keys] = [heads * config.head_dim, config.num_key_value_heads * config.head_dim];
  const name = `model.layers.${layer}`;
  const projection = (module: 'self_attn' | 'mlp', parts: string[], inputs: number, outputs: number | number[]) =>
    linear(
      parameters,
      parts.map((part) => `${name}.${module}.${part}_proj`),
      inputs,
      outputs,
      {
        bias: module === 'mlp' ? config.mlp_bias : config.attention_bias,
      },
    );
  const inputNorm = norm(parameters, `${name}.input_layernorm`, hidden, eps, RMS);
  const qkv = projection('self_attn', ['q', 'k', 'v'], hidden, [queries, keys, keys]);
  const attentionOutput = projection('self_attn', ['o'], queries, hidden);
  const mlpNorm = norm(parameters, `${name}.post_attention_layernorm`, hidden, eps, RMS);
  const gateAndUp = projection('mlp', ['gate', 'up'], hidden, inner);
  const down = projection('mlp', ['down'], inner, hidden);

  return (input, { sequences, angles }, options) => {
    const { random, rows, cache } = options;
    const turned = rotary(qkv(inputNorm(input, { half: 'only' })), angles, heads); // [tokens, 3 · queries]
    const mixed =
      cache?.attend(cache.layers[layer], turned, heads) ??
      attention(turned, sequences, { heads, causal: true, dropout: random?.dropout(config.attention_dropout) });
    const x = attentionOutput(selectRows(mixed, rows), { residual: selectRows(input, rows), dtype: 'f32' });
    observed(options, `${name}.self_attn`, x);
    const y = down(swiglu(gateAndUp(mlpNorm(x, { half: 'only' }))), { residual: x, dtype: 'f32' });
    return observed(options, `${name}.mlp`, y);
  };
}

function build(parameters: Parameters, config: Config, frozen?: boolean): Model {
  const { device } = parameters;
  const { hidden_size: hidden, head_dim: headSize, tie_word_embeddings: tied } = config;
  const table = (name: string, role: 'matrix' | 'embedding') =>
    parameters.add(`${name}.weight`, [config.vocab_size, hidden], role, { frozen });
  const tokenEmbeddings = table('model.embed_tokens', tied ? 'matrix' : 'embedding');
  const stack = stackOf(parameters, config.num_hidden_layers, (layer) => block(parameters, layer, config));
  const finalNorm = norm(parameters, 'model.norm', hidden, config.rms_norm_eps, RMS);
  const anglesAt = anglesOf(config.rope_parameters, headSize);

  const backbone: Backbone = (batch, options = {}) => {
    const positions = joined(batch.map(({ ids, positions }) => positions ?? range(ids.length)));
    const layout = {
      sequences: packSequences(
        device,
        batch.map(({ ids }) => ids.length),
      ),
      angles: tensor(device, anglesAt(positions), [positions.length, headSize]),
    };
    const ids = joined(batch.map((sequence) => sequence.ids));
    const embedded = embedding({ table: tokenEmbeddings, ids, paddingId: config.pad_token_id ?? undefined });
    const x = observed(options, 'model.embed_tokens', embedded);
    return observed(options, 'model.norm', stack(x, layout, options, finalNorm));
  };

  const addHead = (): Head => {
    const matrix = tied ? tokenEmbeddings : table('lm_head', 'matrix');
    return (states, ids) => matmul(states, selectRows(matrix, ids), { form: 'nt', dtype: 'f32' });
  };
  return { backbone, addHead };
}

export const llama = Config.transform(
  (config): Architecture => ({
    classes: { start: 'Llama', withHead: 'ForCausalLM' },
    prefix: 'model',
    hiddenSize: config.hidden_size,
    keyWidth: config.num_key_value_heads * config.head_dim,
    layers: config.num_hidden_layers,
    vocabularySize: config.vocab_size,
    maxLength: config.max_position_embeddings,
    kind: 'decoder',
    linearForm: 'nt',
    tied: config.tie_word_embeddings ? ['lm_head.weight', 'embed_tokens.weight'] : undefined,
    headWeight: config.tie_word_embeddings ? 'embed_tokens.weight' : 'lm_head.weight',
    classifier: { output: 'score', dropouts: [0, 0], last: { padding: config.pad_token_id ?? undefined } },
    positions: (ids) => range(ids.length),
    build: (parameters, { dropout = config.attention_dropout, freezeWords } = {}) =>
      build(parameters, { ...config, attention_dropout: dropout }, freezeWords),
  }),
);
