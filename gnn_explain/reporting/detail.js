// The detail panel of one target.

const formatScore = (score) =>
  (Math.abs(score) < 1e-3 ? score.toExponential(1) : String(score)).replace("-", "−");

function createScoreCells({ name, score, error }, maxScore) {
  return [
    createName(name),
    createBar(Math.abs(score) / maxScore, score > 0 ? "positive" : "negative"),
    createNumber([formatScore(score), error && createText("small", `± ${formatScore(error)}`)]),
  ];
}

function createScoreSection(id, title, items) {
  const rows = items.map((item) => createText("div.row", createScoreCells(item, items[0].score)));
  return items.length && Object.assign(createSection(title, rows), { id });
}

function createEdgeSection(id, title, target, edges) {
  const rows = edges.map((edge, index) =>
    createRow(
      `${id}-${index}`,
      () => focusEdge(edge),
      edge === state.focusedEdge,
      createScoreCells(edge, getMaxEdgeScore(target)),
    ),
  );
  return (
    edges.length && Object.assign(createSection(title, enableArrowKeys(createText("div", rows))), { id })
  );
}

function createDeletionSection(target, count) {
  if (!target.supporting.length) return null;
  if (!payload.hasModel)
    return createNote(
      "Pass model= and data= to report() to test the prediction with and without this evidence.",
    );
  const [only, without, randomOnly, randomWithout] = ["only", "without", "randomOnly", "randomWithout"].map(
    (name) => target.curves[name][count - 1],
  );
  const noun = `${getEdgeNoun(target)}s`;
  const table = createTable(
    ["", formatTopEdges(target, count), "random"],
    [
      ["With only", only, randomOnly],
      ["Without", without, randomWithout],
    ],
    [1, 2],
  );
  const section = createSection(
    "Does the model rely on it?",
    createText("p", `${target.quantity} with all ${noun}: `, createText("b", target.score)),
    table,
    createNote(
      `The model was run again with ${noun} deleted. Random is the mean of ${payload.randomDraws} sets of the same size.`,
    ),
  );
  return Object.assign(section, { id: "deletion" });
}

function createDetail(target, count) {
  const { supporting, opposing } = selectEdges(target, count);
  const paths = target.paths.length
    ? createText(
        "ol",
        target.paths.map(({ text }) => createText("li", text)),
      )
    : createNote("No path of up to four edges between the endpoints supports the prediction.");
  const notes = [
    `Scores are from ${target.method}${target.scoreUnit && `, in ${target.scoreUnit}`}.`,
    supporting.some(({ error }) => error) && "± is one standard error.",
    target.hasDerivedEdgeScores && "It scores nodes, so each edge's score is derived from its endpoints.",
    target.isPartial && "The search reached its budget, so the result is partial.",
  ];
  return [
    payload.task === "link" && Object.assign(createSection("Strongest paths", paths), { id: "paths" }),
    createDeletionSection(target, count),
    createEdgeSection("supporting", "Evidence for", target, supporting),
    createScoreSection("features", "Top features", target.features),
    createEdgeSection(
      "opposing",
      "Evidence against",
      target,
      target.opposing.slice(0, Math.max(opposing.length, 2)),
    ),
    createScoreSection("top-nodes", target.structure ? "Top atoms" : "Top nodes", target.topNodes),
    createNote(notes.filter(Boolean).join(" ")),
  ];
}
