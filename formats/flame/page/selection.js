// The samples that the chosen value, thread and time range leave, and sums over them.
import { rangeOf } from "./state.js";

/**
 * @import {Context, Profile} from "./data.js"
 * @import {State} from "./state.js"
 * @typedef {ReturnType<typeof select>} Sample
 * @typedef {{name: number, frame: number, image: string, file: string, self: number, total: number, selfChange: number, totalChange: number}} FunctionSums
 */

const SEVERAL = "(several)";

/**
 * The keys that pick a context: by process name, by process, and by thread.
 * @param {Context} context
 */
export function whoKeys(context) {
  const process = `${context.process}/${context.pid}`;
  return [`n${context.process}`, `p${process}`, `t${process}/${context.tid || context.thread}`];
}

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function select(profile, state) {
  const named = profile.types.findIndex((type) => type.name === state.value);
  const index = named < 0 ? profile.defaultType : named;
  const values = profile.rowValues[index];
  const kept = profile.contexts.map((each) => !state.who || whoKeys(each).includes(state.who));
  const [from, to] = rangeOf(state, profile.sliceCount) ?? [0, Infinity];
  const after = new Float64Array(profile.stackCount);
  const before = new Float64Array(profile.stackCount);
  const running = new Float64Array(profile.sliceCount);
  const waiting = new Float64Array(profile.sliceCount);
  for (let row = 0; row < profile.rowCount; row++) {
    if (!kept[profile.rowContexts[row]]) continue;
    const context = profile.contexts[profile.rowContexts[row]];
    const slice = Math.max(0, Math.min(profile.rowSlices[row], profile.sliceCount - 1));
    if (profile.sliceCount) (context.waiting ? waiting : running)[slice] += values[row];
    if (slice < from || slice >= to) continue;
    if (context.baseline) before[profile.rowStacks[row]] -= values[row];
    else after[profile.rowStacks[row]] += values[row];
  }
  const weights = profile.isDifferential && state.side === "before" ? before : after;
  const stacks = [];
  let total = 0;
  for (let stack = 0; stack < profile.stackCount; stack++) {
    if (after[stack] || before[stack]) stacks.push(stack);
    total += weights[stack];
  }
  return { type: profile.types[index], stacks, weights, before, after, total, running, waiting };
}

/**
 * A function counts once in a stack's total, however often it recurs there.
 * @param {Profile} profile
 * @param {Sample} sample
 * @param {number[]} stacks
 */
export function sumFunctions(profile, sample, stacks) {
  const { stackStarts, stackFrames, frameNames, frameIsRoot } = profile;
  /** @type {FunctionSums[]} */
  const byName = new Array(profile.texts.length);
  const lastStack = new Int32Array(profile.texts.length).fill(-1);
  for (const stack of stacks) {
    const weight = sample.weights[stack];
    const change = sample.after[stack] - sample.before[stack];
    const leaf = stackStarts[stack + 1] - 1;
    for (let at = leaf; at >= stackStarts[stack]; at--) {
      const frame = stackFrames[at];
      const name = frameNames[frame];
      if (lastStack[name] === stack || frameIsRoot[frame]) continue;
      lastStack[name] = stack;
      const { image, file } = profile.frames[frame];
      const sums = (byName[name] ??= {
        name,
        frame,
        image,
        file,
        self: 0,
        total: 0,
        selfChange: 0,
        totalChange: 0,
      });
      if (sums.image !== image) sums.image = SEVERAL;
      if (sums.file !== file) sums.file = SEVERAL;
      sums.total += weight;
      sums.totalChange += change;
      if (at !== leaf) continue;
      sums.self += weight;
      sums.selfChange += change;
    }
  }
  return byName.filter(Boolean);
}

/**
 * @param {string} search Text to find in any case, a "whole name", or a /regular expression/.
 * @returns {(name: string) => boolean}
 */
function matcherFor(search) {
  const inner = search.slice(1, -1);
  if (/^".+"$/.test(search)) return (name) => name === inner;
  if (/^\/.+\/$/.test(search)) {
    try {
      const pattern = new RegExp(inner);
      return (name) => pattern.test(name);
    } catch {
      // A half-typed pattern is searched for as text.
    }
  }
  const lower = search.toLowerCase();
  return (name) => name.toLowerCase().includes(lower);
}

/**
 * Marks the names that match, and sums the stacks that hold one.
 * @param {Profile} profile
 * @param {Sample} sample
 * @param {string} search
 */
export function findMatches(profile, sample, search) {
  if (!search) return null;
  const { stackStarts, stackFrames, frameNames, frameIsRoot } = profile;
  const matches = matcherFor(search);
  const names = Uint8Array.from(profile.texts, (text) => Number(matches(text)));
  let total = 0;
  for (const stack of sample.stacks) {
    for (let at = stackStarts[stack]; at < stackStarts[stack + 1]; at++) {
      if (!names[frameNames[stackFrames[at]]] || frameIsRoot[stackFrames[at]]) continue;
      total += sample.weights[stack];
      break;
    }
  }
  return { names, total };
}
