// The profile as opreport packs it. opreport/html/page.cpp writes the bytes.

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {string} short without parameters and template arguments
 * @property {string} image
 * @property {string} kind user, inlined, kernel, jit, python, javascript, java, group or cut
 * @property {number} line where it is declared: an index in `lines`, or 0
 * @property {boolean} [is_kernel]
 * @property {boolean} [is_own] the user's
 * @property {string} [why_no_code]
 * @property {string} [reason] why it has no name, or no lines
 *
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {boolean} is_system
 * @property {boolean} is_own
 * @property {string} [note] why there is no text, or why it may not fit
 * @property {{number: number, text: string}[]} text
 *
 * @typedef {object} Instruction
 * @property {number} function
 * @property {string} address
 * @property {string} text
 * @property {string} lines the indices of those that it is inlined at, the innermost first; those
 *     in its function's own file come before the others
 *
 * @typedef {object} Track a thread's costs of one event in one state, on one side
 * @property {number} thread
 * @property {number} event
 * @property {string} state
 * @property {boolean} is_at_work it runs, or waits for a CPU, a lock or a disk
 * @property {boolean} is_old
 * @property {number} period
 *
 * @typedef {object} RecordedEvent
 * @property {string} name
 * @property {string} unit
 * @property {boolean} is_waits
 * @property {boolean} is_calls
 * @property {boolean} is_level it is what was allocated in a time and is live later, and has no
 * rate
 * @property {number} period the mean weight of a sample
 * @property {number} runs
 * @property {number} old_runs
 *
 * @typedef {object} IoSeries the calls on one kind of target, or one disk's requests
 * @property {string} title
 * @property {{bucket: number, calls: number, bytes: number, p50: number, p99: number,
 *     max: number}[]} points
 *
 * @typedef {object} SlowCall
 * @property {string} kind of its target
 * @property {string} name
 * @property {string} target
 * @property {string} outcome
 * @property {number} ns
 * @property {number} bucket
 * @property {string} thread
 * @property {number} tid
 * @property {{function: number, line: number, is_library: boolean}[]} frames the innermost first
 *
 * @typedef {object} About
 * @property {string} title
 * @property {boolean} is_comparison
 * @property {boolean} has_stacks
 * @property {boolean} lacks_causes of waits
 * @property {boolean} begins_with_own_code
 * @property {number} sessions that lie over one another, each from its own start
 * @property {number} cpus
 * @property {number} step_ns of a bucket
 * @property {number} start_ns of the first
 * @property {number} since_ns
 * @property {number} until_ns
 * @property {number} buckets
 * @property {{name: string, text: string}[]} facts
 * @property {{text: string, is_good: boolean}[]} trust
 * @property {RecordedEvent[]} events
 * @property {{title: string, above: number, below: number, is_percent: boolean}[]} ratios
 * @property {{name: string, process: number, pid: number, tid: number}[]} threads
 * @property {{name: string, count: number, pid: number}[]} processes those of one name are one
 * @property {Track[]} tracks
 * @property {{bytes: number}[]} live_heap at the end of each bucket; empty if it was not recorded
 * @property {IoSeries[]} io_series
 * @property {SlowCall[]} slow_calls the slowest first
 * @property {Func[]} functions
 * @property {SourceFile[]} files
 * @property {Instruction[]} instructions
 * @property {{name: string}[]} destinations
 * @property {{key: string}[]} marks
 *
 * @typedef {Awaited<ReturnType<typeof loadData>>} Data
 */

/** Reads columns of variable-length numbers. */
class ColumnReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /**
   * @template {Int32Array | Float64Array} T
   * @param {T} numbers
   */
  fill(numbers) {
    const bytes = this.bytes;
    let at = this.at;
    for (let i = 0; i < numbers.length; i++) {
      let value = 0;
      let scale = 1;
      for (; bytes[at] >= 128; scale *= 128) value += (bytes[at++] - 128) * scale;
      numbers[i] = value + bytes[at++] * scale;
    }
    this.at = at;
    return numbers;
  }

  count() {
    return this.fill(new Int32Array(1))[0];
  }

  ids() {
    return this.fill(new Int32Array(this.count()));
  }

  amounts() {
    return this.fill(new Float64Array(this.count()));
  }

  text() {
    const size = this.count();
    return new TextDecoder().decode(this.bytes.subarray(this.at, this.at += size));
  }
}

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const Inflater = /** @type {any} */ (window).DecompressionStream;
  const stream = /** @type {any} */ (new Blob([packed]).stream()).pipeThrough(new Inflater('gzip'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {string} base64 */
export async function loadData(base64) {
  const reader = new ColumnReader(await inflate(base64));
  /** @type {About} */
  const about = JSON.parse(reader.text());
  const lines = {file: reader.ids(), number: reader.ids()};
  const places = {func: reader.ids(), line: reader.ids(), instruction: reader.ids()};
  // Node 0 is the root, and a parent comes before its children.
  const nodes = {parent: reader.ids(), place: reader.ids(), destination: reader.ids()};
  nodes.parent.forEach((distance, node) => nodes.parent[node] = node - distance);

  // A group has the entries of one track in one bucket.
  const groups = {bucket: reader.ids(), track: reader.ids(), end: reader.ids()};
  const entries = {node: reader.ids(), climb: reader.ids(), weight: reader.amounts()};
  const remainders = reader.amounts();
  const groupWeights = new Float64Array(groups.end.length);
  for (let group = 0, entry = 0; group < groups.end.length; group++) {
    const period = about.tracks[groups.track[group]].period;
    const end = groups.end[group] += entry;
    for (let node = 0; entry < end; entry++) {
      node = entries.node[entry] += node;
      groupWeights[group] += entries.weight[entry] =
          entries.weight[entry] * period + remainders[entry];
    }
  }
  return {about, lines, places, nodes, groups, groupWeights, entries};
}
