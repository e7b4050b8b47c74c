// Lets users add matmul and attention variants of their own, and choose among all of them.

import { check, FUNCTION, having, TEXT } from '../arguments';
import { InputError } from '../errors';
import { variants } from '../gpu/choice';
import type { Device } from '../gpu/device';
import { type AttentionVariant, attentionVariants } from './attention/variant';
import { type MatmulVariant, registerVariants } from './matmul/variant';

export const variantNames = (): string[] => [...variants.keys(), ...attentionVariants.map(({ name }) => name)];

function checkVariant(call: string, variant: { name: string }, ...methods: string[]): void {
  check(call, 'the variant', variant, having(`{ name, ${methods.join(', ')} }`, 'name', ...methods));
  check(call, 'name', variant.name, TEXT);
  for (const method of methods) check(call, method, variant[method as 'name'], FUNCTION);
  if (variantNames().includes(variant.name))
    throw new InputError(`${call}: there is already a variant named ${variant.name}.`);
}

export function registerMatmul(variant: MatmulVariant): void {
  checkVariant('registerMatmul', variant, 'tileFor', 'launch');
  registerVariants(variant);
}

export function registerAttention(variant: AttentionVariant): void {
  checkVariant('registerAttention', variant, 'tileFor', 'takes', 'forward', 'backward');
  attentionVariants.push(variant);
}

/** Makes every matmul, or every attention that it can take, use the variant of this name. */
export function useVariant(device: Device, name: string): void {
  check('useVariant', 'the device', device, having('a Device', 'kernels'));
  const { kernels } = device;
  const attention = attentionVariants.find((variant) => variant.name === name);
  if (!attention && !variants.has(name))
    throw new InputError(`There is no variant "${name}". There are ${variantNames().join(', ')}.`);
  const tile = kernels.tiles[name] ?? variants.get(name)?.tileFor(device.adapter);
  if (attention ? !attention.tileFor(device) : !tile)
    throw new InputError(`The ${name} variant is not available on ${device.name}.`);
  if (attention) {
    device.kernels = { ...kernels, attention: name };
    return;
  }
  const tuned = Object.entries(kernels.products).filter(([, { matmul }]) => matmul === name);
  device.kernels = {
    ...kernels,
    matmul: name,
    tiles: { ...kernels.tiles, [name]: tile },
    products: Object.fromEntries(tuned),
  };
}
