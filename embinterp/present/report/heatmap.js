// The F1 of each community against each dimension, for the output and the input.

function createHeatmap(side) {
  const { dimensions, heatmap } = sides[side];
  const createCell = (community, column, f1) => {
    const ariaLabel = `${formatCommunity(community)}\n${dimensions[column].name}: F1 ${formatDecimal(f1)}`;
    const onclick = () => {
      select({ side, community, column });
      getElement("explorer").scrollIntoView({ block: "nearest" });
    };
    return createElement("button", { ariaLabel, onclick, style: { "--fraction": `${100 * f1}%` } });
  };
  const grid = createElement(
    "div.heatmap",
    { id: `heatmap-${side}`, style: { "--columns": heatmap.columns.length } },
    heatmap.cells.map((cells, community) => [
      createText("div.row-name", truncateText(formatCommunity(community), 60)),
      cells.map(({ f1 }, index) => createCell(community, heatmap.columns[index], f1)),
    ]),
    createText("div.row-name"),
    heatmap.columns.map((column) => createText("div.column-name", truncateText(dimensions[column].name, 20))),
  );
  grid.onpointermove = (event) => showTooltip(event, event.target.ariaLabel);
  grid.onpointerleave = (event) => showTooltip(event);
  const scope = heatmap.columns.length < dimensions.length ? `best ${heatmap.columns.length} of ` : "";
  return createText(
    "div",
    createText("h3", `${side}: ${scope}${formatCount(dimensions.length, "dimension")}`),
    createText("div.scroll-x", enableArrowKeys(grid, heatmap.columns.length)),
  );
}

function renderHeatmaps() {
  const rowCount = sides.output.heatmap.cells.length;
  getElement("heatmap-card").hidden = !rowCount;
  const scope =
    rowCount < communityNames.length &&
    ` These are the largest ${rowCount} of ${formatInteger(communityNames.length)} communities.`;
  setChildren(
    getElement("heatmap-note"),
    "F1 from 0",
    createText("span.ramp"),
    "1. Select a cell to draw that pair.",
    scope,
  );
  setChildren(getElement("heatmaps"), ["output", "input"].map(createHeatmap));
}
