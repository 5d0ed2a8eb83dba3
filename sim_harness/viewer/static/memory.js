// What the nodes hold, from the receipts of their visits.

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

// What a node holds now, or held when `visitor` came. `labels` are all that robots have seen there.
export function memoryOf(run, number, visitor) {
  const { step, node, exits, left, returned, revision, n_left, gamma_returned } = run.columns;
  const counted = run.columns.counted.length ? run.columns.counted : step, time = counted[visitor] ?? run.time;
  const wipes = run.ofKind("wipe").filter((wipe) => wipe.node === number);
  const since = wipes.findLast((wipe) => wipe.step <= time)?.step ?? -Infinity;
  const isEarlier = (visit) => visitor === undefined || (revision[visitor] ? revision[visit] < revision[visitor] : visit < visitor);
  const visits = [], memory = { exits: new Map(), marks: new Map(), labels: new Set(), unsure: 0 };
  for (let visit = node.indexOf(number); visit >= 0; visit = node.indexOf(number, visit + 1)) {
    if (counted[visit] > time) continue;
    if (!run.astray.has(visit)) run.tables.exit_lists[exits[visit]].forEach((label) => memory.labels.add(label));
    if (counted[visit] < since) continue;
    if (!revision[visit]) memory.unsure++;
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
