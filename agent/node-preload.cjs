// operf starts node with some V8 flags, and then with this file as --require. Programs pass
// process.execArgv on to workers, which refuse V8 flags, and to other programs. So this takes
// operf's flags out of it, and gives them to the children that run the same node.
'use strict';

const {ChildProcess} = require('child_process');
const {basename} = require('path');

const last = process.execArgv.findIndex((word) => word.endsWith(`/${basename(__filename)}`));
const flags = process.execArgv.splice(0, last + 1);
delete require.cache[__filename];

// A child that makes its own choice of these, or can't run with ours, is left alone.
const ownChoice = new RegExp(
    '(^|[\\s="])--(no[-_]?)?(perf[-_]|(ll[-_])?prof([-_]cpp)?(\\s|$)|log([-_\\s]|file|$)|' +
    'interpreted[-_]frames|jitless|lite[-_]mode|(experimental-)?(permission|policy)|' +
    'build-snapshot|snapshot-blob)');

function wantsFlags({file, args, envPairs, uid}) {
  if (file !== process.execPath || !Array.isArray(args)) return false;
  if (typeof uid === 'number') return false;  // another user may be unable to read this file
  const variables = (envPairs || []).filter((pair) => pair.startsWith('NODE_OPTIONS='));
  // Options come before the script, whose own may look the same.
  const script = args.findIndex((word) => /\.[cm]?[jt]s$/.test(word) && !word.startsWith('-'));
  const isPreloaded = /^(-r|--require|--import)$/.test(args[script - 1]);
  const options = script < 0 || isPreloaded ? args : args.slice(0, script);
  return ![...options, ...variables].some((text) => ownChoice.test(text));
}

const spawn = ChildProcess.prototype.spawn;
ChildProcess.prototype.spawn = function(options) {
  if (!options || !wantsFlags(options)) return spawn.call(this, options);
  const [name, ...rest] = options.args;
  const result = spawn.call(this, {...options, args: [name, ...flags, ...rest]});
  this.spawnargs = options.args;
  return result;
};
