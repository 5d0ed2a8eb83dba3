// This module works out what the nodes hold, from the receipts of their visits.

// Yield each mark that a visit sent: its exit, name and value, and whether the node kept it.
export function* writesOf({ columns, tables }, visit) {
  const { marks_end, mark_exit, mark_name, mark_value, mark_kept } = columns;
  for (let at = visit ? marks_end[visit - 1] : 0; at < marks_end[visit]; at++) {
    yield [mark_exit[at], tables.texts[mark_name[at]], mark_value[at], mark_kept[at]];
  }
}

export function noteOf({ columns }, visit) {
  const { note_visit, note_end, note_kept, note_bytes } = columns, at = note_visit.indexOf(visit);
  return at < 0 ? undefined : { bytes: note_bytes.subarray(note_end[at - 1] ?? 0, note_end[at]), kept: note_kept[at] };
}

// Return what a node holds now, or held just before the visit `before`. `labels` are all the exits seen there.
export function memoryOf(run, number, before) {
  const { step, node, exits, left, returned, revision, n_left, gamma_returned } = run.columns;
  const counted = run.columns.counted.length ? run.columns.counted : step, time = counted[before] ?? run.time;
  const wipes = run.eventsOfKind("wipe").filter((wipe) => wipe.node === number);
  const wipedAt = wipes.findLast((wipe) => wipe.step <= time)?.step ?? -Infinity;
  const isEarlier = (visit) => before === undefined || (revision[before] ? revision[visit] < revision[before] : visit < before);
  const visits = [], memory = { exits: new Map(), marks: new Map(), labels: new Set(), uncounted: 0 };
  for (let visit = node.indexOf(number); visit >= 0; visit = node.indexOf(number, visit + 1)) {
    if (counted[visit] > time) continue;
    if (run.placeOf(visit) === number) run.tables.exit_lists[exits[visit]].forEach((label) => memory.labels.add(label));
    if (counted[visit] < wipedAt) continue;
    if (!revision[visit]) memory.uncounted++;
    else if (isEarlier(visit)) visits.push(visit);
  }
  for (const visit of visits.sort((a, b) => revision[a] - revision[b])) {
    for (const label of run.tables.exit_lists[exits[visit]]) {
      if (!memory.exits.has(label)) memory.exits.set(label, { n: 0, gamma: 0, marks: new Map() });
      if (label === left[visit]) memory.exits.get(label).n = n_left[visit];
      if (label === returned[visit]) memory.exits.get(label).gamma = gamma_returned[visit];
    }
    for (const [label, name, value, kept] of writesOf(run, visit)) {
      if (kept) (memory.exits.get(label) ?? memory).marks.set(name, value);
    }
  }
  memory.note = noteOf(run, visits.findLast((visit) => noteOf(run, visit)?.kept))?.bytes;
  return memory;
}
