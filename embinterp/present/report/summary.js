// The parts of the page that do not depend on the selection: header, scores and footer.

const EXAMPLE_COUNT = 3;

function formatHeadline() {
  const { explained = 0, partly = 0, "no edges": edgeless = 0 } = run.verdictCounts;
  const scoredCount = sides.output.communities.length;
  if (!scoredCount) return "There are no reference communities";
  if (edgeless === scoredCount) return "No edge joins two nodes of one community, so none can be scored";
  if ("chance" in run.verdictCounts) return "No community is reported as explained";
  const scope = `${scoredCount < communityNames.length ? "the largest " : ""}${formatCount(scoredCount, "community", "communities")}`;
  return `${formatInteger(explained)} of ${scope} ${explained === 1 ? "is" : "are"} explained${partly ? `, ${formatInteger(partly)} partly` : ""}`;
}

function renderHeader() {
  const { objective, method, seed } = run.settings;
  const [inputCount, outputCount] = [sides.input, sides.output].map(({ dimensions }) =>
    formatInteger(dimensions.length),
  );
  const parts = nodes.parts?.names
    .map((name, part) => `${formatInteger(nodes.parts.counts[part])} ${name}`)
    .join(", ");
  getElement("title").textContent = run.title;
  getElement("subtitle").textContent = [
    formatCount(run.nodeCount, "node") + (parts ? ` (${parts})` : ""),
    formatCount(run.edgeCount, "edge"),
    `${inputCount} input dimensions (${method ?? "given vectors"}) → ${outputCount} output dimensions`,
    `objective ${objective}, seed ${seed}`,
    `reference: ${run.reference}`,
  ].join(" · ");
  setChildren(
    getElement("warnings"),
    run.warnings.map((warning) => createText("p.warning", warning)),
  );

  getElement("headline").textContent = formatHeadline();
  const examples = sides.output.communities.flatMap(({ verdict, set }, community) =>
    ["explained", "partly"].includes(verdict) ? { community, set } : [],
  );
  setChildren(
    getElement("examples"),
    examples
      .slice(0, EXAMPLE_COUNT)
      .map(({ community, set }, index) => [
        index && "; ",
        createText("b", truncateText(formatCommunity(community), 40)),
        ` = ${truncateText(formatColumns("output", set.columns), 60)}`,
      ]),
    examples.length > EXAMPLE_COUNT && "; more in the list below.",
    !examples.length && "The list below gives each community's verdict.",
  );
  const hasVariance = run.fidelityScores.some(
    ({ key, value }) => key === "explained_variance" && value !== null,
  );
  const [first, ...others] = run.fidelity;
  getElement("fidelity-headline").textContent = hasVariance
    ? first.replace(/^.*?: t/, "T").replace(/\.$/, "")
    : "This run stores no explained variance";
  getElement("fidelity").textContent = (hasVariance ? others : run.fidelity).join(" ");
}

function renderScores() {
  const rows = [
    ...run.fidelityScores.map(({ title, definition, value }) => [
      title,
      "",
      createText("b", formatDecimal(value)),
      definition,
    ]),
    ...run.scores.map(({ title, definition, isHigherBetter, input, output }) => [
      title,
      formatDecimal(input),
      createText("b", formatDecimal(output)),
      `${definition}${isHigherBetter ? "" : "; lower is better"}`,
    ]),
  ];
  getElement("structure").textContent = [run.structure, run.unlabeledNote].filter(Boolean).join(" ");
  setChildren(getElement("scores"), createTable(["Score", "Input", "Output", "Definition"], rows, [1, 2]));
}

function renderFooter() {
  const settings = Object.entries(run.settings).map(([name, value]) => `${name} ${value}`);
  setChildren(
    getElement("footer"),
    createText("p", run.notes.join("; ")),
    createText("p", [`embinterp ${run.version}`, ...settings].join(" · ")),
  );
}
