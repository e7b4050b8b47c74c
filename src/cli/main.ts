#!/usr/bin/env node
import '../ops/variants';
import { Command } from 'commander';
import { version } from '../../package.json';
import { analyzeCommand } from './analyze';
import { benchCommand } from './bench';
import { devicesCommand } from './devices';
import { evalCommand } from './eval';
import { generateCommand } from './generate';
import { inspectCommand } from './inspect';
import { predictCommand } from './predict';
import { profileCommand } from './profile';
import { reproduceCommand } from './reproduce';
import { runsCommand } from './runs';
import { runProgram } from './shell';
import { trainCommand } from './train';
import { tuneCommand } from './tune';
import { verifyCommand } from './verify';

const program = new Command('versus')
  .description('Trains and runs transformers on WebGPU.')
  .version(version)
  .exitOverride();
const commands = [
  trainCommand(),
  evalCommand(),
  predictCommand(),
  generateCommand,
  runsCommand,
  analyzeCommand,
  verifyCommand,
  devicesCommand,
  benchCommand,
  profileCommand,
  inspectCommand,
  tuneCommand,
  reproduceCommand,
];
for (const command of commands) program.addCommand(command.exitOverride());
await runProgram(() => program.parseAsync());
