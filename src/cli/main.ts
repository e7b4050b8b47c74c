#!/usr/bin/env node
import { Command } from 'commander';
import { version } from '../../package.json';
import { benchCommand } from './bench';
import { devicesCommand } from './devices';
import { evalCommand } from './eval';
import { predictCommand } from './predict';
import { runProgram } from './shell';
import { trainCommand } from './train';
import { verifyCommand } from './verify';

const program = new Command('versus')
  .description('Trains and runs transformers on WebGPU.')
  .version(version)
  .exitOverride();
for (const command of [trainCommand, evalCommand, predictCommand, verifyCommand, devicesCommand, benchCommand]) {
  program.addCommand(command.exitOverride());
}
await runProgram(() => program.parseAsync());
