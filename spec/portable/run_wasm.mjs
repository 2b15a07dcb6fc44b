// Prints the report of a WebAssembly build. Takes its path and a seed.
import { readFileSync } from "node:fs";

const [path, seed] = process.argv.slice(2);
const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(path)));
exports._initialize();
const start = exports.report(Number(seed));
const memory = new Uint8Array(exports.memory.buffer);
process.stdout.write(memory.subarray(start, memory.indexOf(0, start)));
