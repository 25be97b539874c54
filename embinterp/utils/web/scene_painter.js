// Painting of scenes on a canvas.
//
// A scene is {bounds, layers, labels, legend, title, caption}, with bounds = [left, top, right, bottom].
// Layers are painted in order. Each has `points` (x and y alternating), `color`, optionally `alpha`, and either
//   `lines`: indices into `endpoints` (pairs of point indices), with `width`, `dash` and `arrow`, or
//   `markers`: point indices, with `radius`, `shape`, `outline` and `outlineWidth`.
// A label is {x, y, text, color, offset, size, isBold, isCentered, target}. It is skipped if it would overlap
// an earlier one, unless it is centered. Sizes are pixels, or functions of (pixels per unit, index).
// `labels` may be a function of the pixels per unit.

const rootStyle = getComputedStyle(document.documentElement);
const CATEGORY_COUNT = Number(rootStyle.getPropertyValue("--category-count"));
const MAX_LABELS = 250;
const POLYGONS = [
  null,
  [4, Math.PI / 4, 1.25],
  [3, -Math.PI / 2, 1.4],
  [4, 0, 1.3],
  [3, Math.PI / 2, 1.4],
  [6, 0, 1.1],
  [5, -Math.PI / 2, 1.15],
];

const getCategoryColor = (index) => (index >= 0 ? `category-${index % CATEGORY_COUNT}` : "neutral");
const resolveColor = (color) =>
  rootStyle.getPropertyValue(`--${color}`) || rootStyle.getPropertyValue("--ink");
const resolveSize = (size, scale, index) => (typeof size === "function" ? size(scale, index) : size);
const formatFont = (size, isBold) => `${isBold ? 600 : 400} ${size}px ${rootStyle.fontFamily}`;

/** Resize `canvas`, which clears it, and return a context in CSS pixels. */
function resetCanvas(canvas, width, height, pixelRatio = devicePixelRatio) {
  Object.assign(canvas, { width: width * pixelRatio, height: height * pixelRatio });
  // The option selects the CPU rasterizer, whose speed does not depend on the presence of a GPU.
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.scale(pixelRatio, pixelRatio);
  return context;
}

/** Return the pixels per unit and the origin that fit the scene's bounds into `width` by `height`. */
function computeTransform(
  { bounds: [left, top, right, bottom], padding = [20, 20], maxScale = Infinity },
  width,
  height,
  { x, y, zoom } = { x: 0, y: 0, zoom: 1 },
) {
  const fit = Math.min(
    (width - 2 * padding[0]) / (right - left),
    (height - 2 * padding[1]) / (bottom - top),
    maxScale,
  );
  const scale = zoom * Math.max(fit, 1);
  return {
    scale,
    width,
    height,
    originX: width / 2 - scale * (x + (left + right) / 2),
    originY: height / 2 - scale * (y + (top + bottom) / 2),
  };
}

function traceMarker(context, x, y, radius, shape = 0) {
  const polygon = POLYGONS[shape % POLYGONS.length];
  context.beginPath();
  if (!polygon) return context.arc(x, y, radius, 0, 2 * Math.PI);
  const [cornerCount, rotation, radiusFactor] = polygon;
  for (let corner = 0; corner < cornerCount; corner++) {
    const angle = rotation + (2 * Math.PI * corner) / cornerCount;
    context.lineTo(x + radiusFactor * radius * Math.cos(angle), y + radiusFactor * radius * Math.sin(angle));
  }
  context.closePath();
}

function paintLines(
  context,
  { lines, endpoints, points, width, dash = [], arrow },
  { scale, originX, originY },
) {
  context.setLineDash(dash);
  context.lineCap = lines.length > 1000 || dash.length ? "butt" : "round";
  for (const line of lines) {
    const [u, v] = [2 * endpoints[2 * line], 2 * endpoints[2 * line + 1]];
    const [x1, y1] = [originX + scale * points[u], originY + scale * points[u + 1]];
    const [x2, y2] = [originX + scale * points[v], originY + scale * points[v + 1]];
    context.lineWidth = resolveSize(width, scale, line);
    context.beginPath();
    context.moveTo(x1, y1);
    context.lineTo(x2, y2);
    context.stroke();
    if (!arrow) continue;
    context.save();
    context.translate(0.4 * x1 + 0.6 * x2, 0.4 * y1 + 0.6 * y2);
    context.rotate(Math.atan2(y2 - y1, x2 - x1) + Math.PI / 2);
    traceMarker(context, 0, 0, 3.5 + 0.8 * context.lineWidth, 2);
    context.fill();
    context.restore();
  }
  context.setLineDash([]);
}

function paintMarkers(
  context,
  { markers, points, radius, shape, outline, outlineWidth = 2 },
  { scale, originX, originY },
) {
  if (outline) Object.assign(context, { strokeStyle: resolveColor(outline), lineWidth: outlineWidth });
  for (const index of markers) {
    const [x, y] = [originX + scale * points[2 * index], originY + scale * points[2 * index + 1]];
    traceMarker(context, x, y, resolveSize(radius, scale, index), shape?.[index]);
    context.fill();
    if (outline) context.stroke();
  }
}

/** Paint the labels, and return their boxes for hit testing. */
function paintLabels(context, labels, { scale, originX, originY, width, height }) {
  const boxes = [];
  Object.assign(context, {
    globalAlpha: 1,
    lineWidth: 3,
    lineJoin: "round",
    strokeStyle: resolveColor("surface"),
    textAlign: "center",
    textBaseline: "middle",
  });
  for (const { x, y, text, color = "ink", offset = 0, size = 11.5, isBold, isCentered, target } of labels) {
    let centerX = originX + scale * x;
    const anchorY = originY + scale * y;
    if (centerX < 0 || centerX > width || anchorY < 0 || anchorY > height) continue;
    context.font = formatFont(resolveSize(size, scale), isBold);
    const halfWidth = context.measureText(text).width / 2 + 2;
    const distance = isCentered ? -1 : resolveSize(offset, scale) + 8;
    if (!isCentered) centerX = clamp(centerX, halfWidth, width - halfWidth);
    const isVacant = (centerY) =>
      isCentered ||
      !boxes.some(
        (box) =>
          Math.abs(box.centerX - centerX) < box.halfWidth + halfWidth && Math.abs(box.centerY - centerY) < 14,
      );
    const centerY = [anchorY - distance, anchorY + distance].find(isVacant);
    if (centerY === undefined) continue;
    context.fillStyle = resolveColor(color);
    if (!isCentered) context.strokeText(text, centerX, centerY);
    context.fillText(text, centerX, centerY);
    if (boxes.push({ centerX, centerY, halfWidth, target }) === MAX_LABELS && !isCentered) break;
  }
  return boxes;
}

/** Paint `scene`, and return the boxes of its labels. */
function paintScene(context, scene, transform) {
  for (const layer of scene.layers) {
    const color = resolveColor(layer.color);
    Object.assign(context, { strokeStyle: color, fillStyle: color, globalAlpha: layer.alpha ?? 1 });
    (layer.lines ? paintLines : paintMarkers)(context, layer, transform);
  }
  return paintLabels(context, resolveSize(scene.labels, transform.scale), transform);
}

/** Paint the 14-pixel symbol of a legend entry {color, shape, outline} or {color, lineWidth, dash} at (x, y). */
function paintSwatch(context, { color, shape, outline, lineWidth, dash }, x, y) {
  const transform = { scale: 1, originX: x, originY: y };
  Object.assign(context, {
    strokeStyle: resolveColor(color),
    fillStyle: resolveColor(color),
    globalAlpha: 1,
  });
  if (lineWidth)
    paintLines(
      context,
      { lines: [0], endpoints: [0, 1], points: [-5, 0, 5, 0], width: lineWidth, dash },
      transform,
    );
  else
    paintMarkers(context, { markers: [0], points: [0, 0], radius: 4.8, shape: [shape], outline }, transform);
}

function createSwatch(entry) {
  const canvas = createElement("canvas.swatch", { ariaHidden: true });
  paintSwatch(resetCanvas(canvas, 14, 14), entry, 7, 7);
  return canvas;
}

/** Split `text` into lines that fit `width` in the font of `context`. */
function wrapText(context, text, width) {
  const lines = [""];
  for (const word of text.match(/\S{1,40}\s*/gu) ?? []) {
    if (lines.at(-1) && context.measureText(lines.at(-1) + word).width > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines;
}

/** Return a canvas with the scene's title, its drawing under `transform`, its legend and its caption. */
function renderSceneImage(scene, transform) {
  const [margin, lineHeight, pixelRatio] = [16, 20, 2];
  const width = Math.max(transform.width, 640);
  const canvas = createElement("canvas");
  const context = canvas.getContext("2d");
  const textWidth = width - 2 * margin;
  context.font = formatFont(15, true);
  const titleLines = wrapText(context, scene.title, textWidth);
  context.font = formatFont(12);
  const captionLines = wrapText(context, scene.caption ?? "", textWidth);
  const drawingTop = margin + lineHeight * titleLines.length;
  let [x, y] = [margin, drawingTop + transform.height + lineHeight / 2];
  const legend = scene.legend.map((entry) => {
    const entryWidth = context.measureText(entry.label).width + 34;
    if (x > margin && x + entryWidth > width) [x, y] = [margin, y + lineHeight];
    x += entryWidth;
    return { entry, x: x - entryWidth, y };
  });
  const height = y + lineHeight * captionLines.length + margin;

  resetCanvas(canvas, width, height, pixelRatio);
  context.fillStyle = resolveColor("surface");
  context.fillRect(0, 0, width, height);
  const drawing = createElement("canvas");
  paintScene(resetCanvas(drawing, transform.width, transform.height, pixelRatio), scene, transform);
  context.drawImage(drawing, (width - transform.width) / 2, drawingTop, transform.width, transform.height);
  for (const item of legend) paintSwatch(context, item.entry, item.x + 7, item.y);
  Object.assign(context, {
    fillStyle: resolveColor("ink"),
    font: formatFont(15, true),
    textBaseline: "middle",
  });
  titleLines.forEach((line, index) => context.fillText(line, margin, margin + lineHeight * (index + 0.3)));
  Object.assign(context, { fillStyle: resolveColor("muted"), font: formatFont(12) });
  for (const item of legend) context.fillText(item.entry.label, item.x + 19, item.y);
  captionLines.forEach((line, index) => context.fillText(line, margin, y + lineHeight * (index + 1)));
  return canvas;
}
