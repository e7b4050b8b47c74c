// The GPUs that Linux shows, whether or not Vulkan can use them. `root` stands in for the file system's, in tests.

import { existsSync, readdirSync, readFileSync } from 'node:fs';

const entries = (path: string) => (existsSync(path) ? readdirSync(path) : []);
const read = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8').trim() : '');

const PCI_VENDORS: Record<string, string> = { '0x10de': 'NVIDIA', '0x1002': 'AMD', '0x8086': 'Intel' };

/** The maker of a GPU that this process may use. WSL2 passes on Windows's GPU without saying whose it is. */
export function hardwareVendor(root = ''): string | undefined {
  const nodes = entries(`${root}/dev`);
  if (nodes.includes('dxg')) return 'WSL2';
  if (nodes.some((node) => /^nvidia\d+$/.test(node))) return 'NVIDIA';
  return entries(`${root}/dev/dri`)
    .filter((node) => node.startsWith('renderD'))
    .map((node) => `${root}/sys/class/drm/${node}/device`)
    .map((device) =>
      /^DRIVER=asahi$/m.test(read(`${device}/uevent`)) ? 'Apple' : PCI_VENDORS[read(`${device}/vendor`)],
    )
    .find(Boolean);
}

/** `vendor:device` of each model of display controller. */
export function pciIds(root = ''): string[] {
  const devices = entries(`${root}/sys/bus/pci/devices`).map((address) => `${root}/sys/bus/pci/devices/${address}`);
  const cards = devices.filter((device) => read(`${device}/class`).startsWith('0x03'));
  return [...new Set(cards.map((card) => `${read(`${card}/vendor`)}:${read(`${card}/device`)}`))];
}
