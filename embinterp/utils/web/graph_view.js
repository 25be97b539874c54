// An interactive drawing of a scene: panning, zooming, picking, a legend and image export.

const DEFAULT_CAMERA = { x: 0, y: 0, zoom: 1 };
const [MIN_ZOOM, MAX_ZOOM, ZOOM_STEP] = [0.5, 200, 1.6];
const CLICK_TOLERANCE = 5;
const darkTheme = matchMedia("(prefers-color-scheme: dark)");

class GraphView {
  #scene = null;
  #camera = { ...DEFAULT_CAMERA };
  #labelBoxes = [];
  #frameRequest = 0;
  #notifyTimer = 0;
  #canvas = createElement("canvas", { id: "drawing", tabIndex: 0, role: "img" });
  #caption = createElement("figcaption");
  #handlers;

  /**
   * Build the view in `figure`, with `controls` at the start of its toolbar. The handlers are
   * `findTarget(x, y, scale)` in scene units, `describeTarget(target)`, `selectTarget(target)` and `onCameraChange()`.
   */
  constructor(figure, controls, handlers) {
    this.#handlers = handlers;
    const createButton = (text, ariaLabel, onclick) => createElement("button", { ariaLabel, onclick }, text);
    const viewControls = createText(
      "div.view-controls",
      createButton("−", "Zoom out", () => this.#zoomBy(1 / ZOOM_STEP)),
      createButton("+", "Zoom in", () => this.#zoomBy(ZOOM_STEP)),
      createButton("Fit", "Fit", () => this.#moveCamera(DEFAULT_CAMERA)),
      createButton("Save image", "Save image", () => this.#saveImage()),
    );
    figure.classList.add("graph-view");
    setChildren(
      figure,
      createText("div.toolbar", controls, viewControls),
      createText("div.canvas-box", this.#canvas),
      this.#caption,
    );
    this.#bindPointers();
    this.#bindKeys();
    new ResizeObserver(() => {
      const { width, height, clientWidth, clientHeight } = this.#canvas;
      const isResized =
        Math.abs(width - clientWidth * devicePixelRatio) +
          Math.abs(height - clientHeight * devicePixelRatio) >=
        1;
      if (isResized) this.#requestPaint();
    }).observe(this.#canvas);
  }

  showScene(scene) {
    this.#scene = scene;
    this.#canvas.ariaLabel = `${scene.title}. Arrow keys pan, plus and minus zoom, 0 fits.`;
    const entries = scene.legend.map((entry) => createText("span", createSwatch(entry), entry.label));
    setChildren(
      this.#caption,
      createText("div.legend", entries),
      scene.caption && createText("p", scene.caption),
    );
    this.#requestPaint();
  }

  /** The camera as "zoom,x,y" for the URL, or undefined for the default. Malformed text sets the default. */
  get cameraText() {
    const { zoom, x, y } = this.#camera;
    return zoom === 1 && !x && !y ? undefined : [zoom, x, y].join(",");
  }

  set cameraText(text) {
    const [zoom, x, y] = (text ?? "").split(",").map(Number);
    this.#camera = [zoom, x, y].every(Number.isFinite)
      ? { x, y, zoom: clamp(zoom, MIN_ZOOM, MAX_ZOOM) }
      : DEFAULT_CAMERA;
    this.#requestPaint();
  }

  /** Center the points `indices`, zooming out as needed, unless all of them are visible. */
  revealPoints(points, indices) {
    const { scale, originX, originY, width, height } = this.#transform;
    const [xs, ys] = [0, 1].map((axis) => indices.map((index) => points[2 * index + axis]));
    const [left, right, top, bottom] = [xs, ys].flatMap((values) => [
      Math.min(...values),
      Math.max(...values),
    ]);
    if (
      originX + scale * left >= 0 &&
      originX + scale * right <= width &&
      originY + scale * top >= 0 &&
      originY + scale * bottom <= height
    )
      return;
    const factor = Math.min(
      1,
      (0.85 * width) / (scale * (right - left)),
      (0.85 * height) / (scale * (bottom - top)),
    );
    const [dx, dy] = [
      (left + right) / 2 - (width / 2 - originX) / scale,
      (top + bottom) / 2 - (height / 2 - originY) / scale,
    ];
    const { x, y, zoom } = this.#camera;
    this.#moveCamera(zoom * factor <= 1 ? DEFAULT_CAMERA : { x: x + dx, y: y + dy, zoom: zoom * factor });
  }

  get #transform() {
    return computeTransform(this.#scene, this.#canvas.clientWidth, this.#canvas.clientHeight, this.#camera);
  }

  #moveCamera({ x, y, zoom }) {
    const roundValue = (value) => Number(value.toFixed(5)); // the precision of the URL
    this.#camera = { x: roundValue(x), y: roundValue(y), zoom: roundValue(zoom) };
    this.#requestPaint();
    clearTimeout(this.#notifyTimer); // browsers limit the rate of history updates
    this.#notifyTimer = setTimeout(this.#handlers.onCameraChange, 150);
  }

  #panBy(dx, dy) {
    const { scale } = this.#transform;
    const { x, y, zoom } = this.#camera;
    this.#moveCamera({ x: x - dx / scale, y: y - dy / scale, zoom });
  }

  /** Zoom by `factor` around the canvas position (anchorX, anchorY), by default the center. */
  #zoomBy(factor, anchorX, anchorY) {
    const { scale, width, height } = this.#transform;
    const zoom = clamp(this.#camera.zoom * factor, MIN_ZOOM, MAX_ZOOM);
    const shift = (1 - this.#camera.zoom / zoom) / scale;
    const [dx, dy] = anchorX === undefined ? [0, 0] : [anchorX - width / 2, anchorY - height / 2];
    this.#moveCamera({ x: this.#camera.x + dx * shift, y: this.#camera.y + dy * shift, zoom });
  }

  #findTarget({ offsetX, offsetY }) {
    const { scale, originX, originY } = this.#transform;
    const label = this.#labelBoxes.find(
      ({ centerX, centerY, halfWidth, target }) =>
        target && Math.abs(centerX - offsetX) < halfWidth && Math.abs(centerY - offsetY) < 7,
    );
    return (
      label?.target ??
      this.#handlers.findTarget((offsetX - originX) / scale, (offsetY - originY) / scale, scale)
    );
  }

  #bindPointers() {
    const canvas = this.#canvas;
    const pointers = new Map();
    let dragDistance = 0;
    canvas.onpointerdown = (event) => {
      dragDistance = pointers.size ? Infinity : 0;
      pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!pointers.has(event.pointerId)) {
        const target = this.#findTarget(event);
        return showTooltip(event, target && this.#handlers.describeTarget(target));
      }
      const [previousX, previousY] = pointers.get(event.pointerId);
      const [x, y] = [event.offsetX, event.offsetY];
      const otherPointer = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      pointers.set(event.pointerId, [x, y]);
      dragDistance += Math.hypot(x - previousX, y - previousY);
      this.#panBy((x - previousX) / pointers.size, (y - previousY) / pointers.size);
      if (!otherPointer) return;
      const [otherX, otherY] = otherPointer;
      const factor =
        Math.hypot(x - otherX, y - otherY) / Math.max(Math.hypot(previousX - otherX, previousY - otherY), 1);
      this.#zoomBy(factor, (x + otherX) / 2, (y + otherY) / 2);
    };
    canvas.onpointerup = (event) => {
      if (pointers.delete(event.pointerId) && dragDistance < CLICK_TOLERANCE)
        this.#handlers.selectTarget(this.#findTarget(event));
    };
    canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
    canvas.onpointerleave = (event) => showTooltip(event);
    // The plain wheel scrolls the page. A trackpad pinch arrives as a wheel event with ctrlKey.
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.#zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 120), event.offsetX, event.offsetY);
    };
  }

  #bindKeys() {
    const actions = {
      ArrowLeft: () => this.#panBy(60, 0),
      ArrowRight: () => this.#panBy(-60, 0),
      ArrowUp: () => this.#panBy(0, 60),
      ArrowDown: () => this.#panBy(0, -60),
      "+": () => this.#zoomBy(ZOOM_STEP),
      "=": () => this.#zoomBy(ZOOM_STEP),
      "-": () => this.#zoomBy(1 / ZOOM_STEP),
      0: () => this.#moveCamera(DEFAULT_CAMERA),
    };
    this.#canvas.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in actions)) return;
      event.preventDefault();
      actions[event.key]();
    };
  }

  #saveImage() {
    const { title } = this.#scene;
    renderSceneImage(this.#scene, this.#transform).toBlob((blob) => downloadBlob(blob, title, ".png"));
  }

  #requestPaint() {
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = requestAnimationFrame(() => {
      const transform = this.#transform;
      this.#labelBoxes = paintScene(
        resetCanvas(this.#canvas, transform.width, transform.height),
        this.#scene,
        transform,
      );
    });
  }
}
