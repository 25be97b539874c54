// The cards that cover all targets: evidence by class, the comparison of methods, and the grid of molecules.

const formatPercent = (fraction) => `${(100 * fraction).toFixed(fraction < 0.095 ? 1 : 0)}%`;

function showCard(id, title, description, ...children) {
  setChildren(getElement(id), createText("h2", title), createText("p.muted", description), children).hidden =
    false;
}

function renderClasses() {
  const classes = payload.classes.filter(({ features, edgeTypes }) => features.length || edgeTypes.length);
  const createRows = (items) =>
    items.map(({ name, fraction, baseline }) =>
      createText(
        "div.row",
        createName(name),
        createBar(fraction / items[0].fraction),
        createNumber(formatPercent(fraction)),
        baseline && createText("span.number.muted", `(${formatPercent(baseline)})`),
      ),
    );
  const blocks = classes.map(({ name, count, features, edgeTypes }) =>
    createText(
      "div",
      createText("h3", name, createText("span.muted", ` · ${formatCount(count, "target")}`)),
      features.length && [createColumnNames("Feature", "of the evidence"), createRows(features)],
      edgeTypes.length && [
        createColumnNames(targets[0].structure ? "Bond type" : "Edge type", "of the evidence (of all edges)"),
        createRows(edgeTypes),
      ],
    ),
  );
  const description =
    "Each item's fraction of the supporting scores, averaged over the targets of a predicted class.";
  if (blocks.length)
    showCard("classes", "What matters across targets", description, createText("div.class-grid", blocks));
}

function renderComparison() {
  if (!payload.comparison) return;
  const { methods, skipped, targetCount } = payload.comparison;
  const formatInterval = ([mean, low, high]) => [
    formatDecimal(mean),
    createText("small", ` ${formatDecimal(low)} to ${formatDecimal(high)}`),
  ];
  const maxMean = Math.max(...methods.map(({ comprehensiveness }) => comprehensiveness[0]), 1e-3);
  const rows = methods.map((method) => [
    payload.methods.includes(method.name) ? createText("b", method.name) : method.name,
    method.removed,
    method.name.startsWith("random") ? "–" : method.beatsRandom ? "yes" : "no",
    [createBar(method.comprehensiveness[0] / maxMean), formatInterval(method.comprehensiveness)],
    formatInterval(method.sufficiency),
    formatDecimal(method.seedAgreement),
    String(method.seconds),
  ]);
  showCard(
    "comparison",
    "Which method is faithful on this model?",
    `Means and 95% confidence intervals over ${formatCount(targetCount, "target")}, best first. Comprehensiveness is the drop in the prediction without the evidence: higher is better. Sufficiency is the drop with only the evidence: lower is better. Only methods with the same removed elements are comparable.`,
    createTable(
      [
        "Method",
        "Removed",
        "Beats random",
        "Comprehensiveness",
        "Sufficiency",
        "Agreement between seeds",
        "Seconds per target",
      ],
      rows,
      [3, 4, 5, 6],
    ),
    Object.entries(skipped).map(([name, reason]) => createNote(`${name} was skipped: ${reason}`)),
  );
}

function renderMoleculeGrid() {
  const indices = createRange(targets.length).filter((index) => targets[index].structure);
  if (indices.length < 2) return;
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target: canvas } of entries.filter(({ isIntersecting }) => isIntersecting)) {
        const target = targets[canvas.dataset.index];
        const scene = {
          ...buildScene(target, Math.min(DEFAULT_EDGE_COUNT, target.supporting.length)),
          padding: [12, 10],
          maxScale: 30,
        };
        const { clientWidth, clientHeight } = canvas;
        paintScene(
          resetCanvas(canvas, clientWidth, clientHeight),
          scene,
          computeTransform(scene, clientWidth, clientHeight),
        );
      }
    },
    { rootMargin: "600px" },
  );
  const buttons = indices.map((index) => {
    const canvas = createElement("canvas", { dataset: { index } });
    observer.observe(canvas);
    const onclick = () => {
      selectTarget(index);
      getElement("explorer").scrollIntoView({ block: "nearest" });
    };
    return createElement(
      "button",
      { onclick, dataset: { key: index } },
      canvas,
      createText("b", targets[index].name),
      targets[index].prediction,
    );
  });
  const description = `Red marks the top ${DEFAULT_EDGE_COUNT} bonds for each prediction, and blue the bonds against it.`;
  renderKeepingFocus(() =>
    showCard(
      "molecules",
      "All molecules",
      description,
      enableArrowKeys(createText("div.molecule-grid", buttons)),
    ),
  );
}
