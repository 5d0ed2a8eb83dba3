// This module decodes the sketch in a note of `signpost`, and the plan of the robot that wrote it. docs/reference/signpost.md has the format.

export const OPEN = 0, BEYOND = 1, PASSAGE = 2, SPENT = 3;
const NAME_MODULUS = 2n ** 31n - 1n, KEY_MODULUS = 509, CHECKSUM_MODULUS = 262139n, PLANS = 16;

const bits = (word, from, count) => Number(BigInt.asUintN(count, word >> BigInt(from)));
const modulo = (value, modulus) => ((value % modulus) + modulus) % modulus;
const nameOf = (eui64) => Number(modulo(BigInt.asIntN(64, BigInt(`0x0${eui64.replace(/[^0-9a-f]/g, "")}`)), NAME_MODULUS));

// Return the note's sketch, or null for any other note. An end has its node and its leg, where the recording knows those.
export function sketchIn(run, note) {
  if (!note || note.length > 1024) return null;
  const padded = new Uint8Array(1024);
  padded.set(note);
  const words = [...new BigInt64Array(padded.buffer)], [header] = words;
  const places = bits(header, 0, 8), records = bits(header, 8, 10), plans = bits(header, 18, 6);
  const firstEnd = 1 + Math.ceil(places / 2), size = firstEnd + records + plans;
  const fold = (total, word) => modulo(total * 33n + word, CHECKSUM_MODULUS);
  const checksum = words.slice(1, size).reduce(fold, (1n + BigInt.asUintN(45, header)) % CHECKSUM_MODULUS);
  if (size > words.length || checksum !== header >> 45n) return null;

  const byName = new Map(run.tables.nodes.map(({ eui64 }, node) => [eui64 && nameOf(eui64), node]));
  const nodes = Array.from({ length: places }, (_, index) => byName.get(bits(words[1 + (index >> 1)], (index % 2) * 31, 31)));
  const endAt = (word, from) => {
    const node = nodes[bits(word, from + 9, 8) - 1], key = bits(word, from, 9);
    const turned = run.tables.nodes[node]?.turned, asNoted = (label) => (turned ? (label + turned) % 360 : label);
    const [label, leg = -1] = [...run.legsFrom(node)].find(([each]) => asNoted(each) % KEY_MODULUS === key) ?? [];
    return { node, label, leg };
  };
  const ends = words.slice(firstEnd, firstEnd + records).flatMap((word) => {
    const length = bits(word, 48, 8) * 2 ** bits(word, 56, 5);
    const [near, far] = [0, 24].map((from) => ({ ...endAt(word, from + 7), kind: bits(word, from, 2), length }));
    return bits(word, 40, 8) ? [{ ...near, to: far.node }, { ...far, to: near.node }] : [near];
  });
  const planned = words.slice(size - plans, size).map((word) => [bits(word, 0, 4), endAt(word, 4)]);
  return { nodes, ends, plans: new Map(planned), target: nodes[bits(header, 24, 8) - 1], hasGoal: !bits(header, 32, 13) };
}

// Return the legs of the shortest route through the sketch, from the node that holds it, by Bellman and Ford.
export function routeTo({ nodes, ends }, node) {
  const best = new Map([[nodes[0], { length: 0, legs: [] }]]);
  for (const _ of nodes) {
    for (const end of ends.filter((each) => each.kind === PASSAGE && best.has(each.node))) {
      const { length, legs } = best.get(end.node);
      if (!(best.get(end.to)?.length <= length + end.length)) best.set(end.to, { length: length + end.length, legs: [...legs, end.leg] });
    }
  }
  return best.get(node)?.legs ?? [];
}

// Return the legs that the note's writer means to follow: into an open exit, or else toward the goal.
export function planIn(sketch, robot) {
  const end = sketch.plans.get(robot % PLANS);
  return end ? { legs: routeTo(sketch, end.node), end } : { legs: routeTo(sketch, sketch.target) };
}
