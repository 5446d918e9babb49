// The browser's end of the frame link: it receives the kernel's messages, answers them, and draws
// each frame that is whole. The kernel puts painter.js and input.js in front of it.

const ANSWER_EVERY_MS = 300, RETRY_MS = 300;

// "hardware", "software", or null where there is no WebGL.
function graphics() {
  const canvas = document.createElement("canvas");
  const gl = canvas.getContext("webgl2") ?? canvas.getContext("webgl");
  if (!gl) return null;
  const details = gl.getExtension("WEBGL_debug_renderer_info");
  const name = gl.getParameter(details?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|software|basic render/i.test(name) ? "software" : "hardware";
}

// One for each page that displays the view. `surfaces` are the places where it does.
class Connection {
  constructor(model) {
    this.model = model;
    this.page = Math.random().toString(36).slice(2);
    this.surfaces = new Map(); // Is each on screen?
    this.graphics = graphics();
    this.expected = null; // The number of the next message; null until the kernel starts afresh.
    this.counts = { arrived: 0, drawn: 0, skipped: 0 };
    this.undrawn = 0;
    this.queue = Promise.resolve();
    this.ending = new AbortController();
    if (this.graphics) this.inTurn(() => this.setUp());
    model.on("msg:custom", (message, buffers) => this.receive(message, buffers));
    addEventListener("pagehide", () => this.send({ kind: "goodbye" }), { signal: this.ending.signal });
  }

  async find(id) {
    const found = await this.model.widget_manager.get_model(id);
    await found.initPromise;
    return found;
  }

  async setUp() {
    const [renderer, { obj: mesh }, { obj: texture }] = await Promise.all(
      this.model.get("three_ids").map((id) => this.find(id)));
    const scene = renderer.get("scene");
    // Antialiasing costs software WebGL a quarter of its frames.
    if (this.graphics === "hardware") {
      // A context's antialiasing is fixed, and a frozen view takes a new context when it next draws.
      renderer.set("_antialias", true);
      renderer.trigger("msg:custom", { type: "freeze" });
    }
    // pythreejs does not export three.js's classes, so the kernel sends one object of each.
    this.painter = new Painter(scene.obj, {
      Mesh: mesh.constructor, ShaderMaterial: mesh.material.constructor, DataTexture: texture.constructor,
      BufferGeometry: mesh.geometry.constructor, BufferAttribute: mesh.geometry.attributes.position.constructor,
    });
    this.renderer = renderer;
    this.onLoss = () => this.redraw();
    scene.on("beforeRender", (_, gl) => {
      if (gl.getPixelRatio() !== devicePixelRatio) gl.setPixelRatio(devicePixelRatio);
      gl.domElement.addEventListener("webglcontextlost", this.onLoss, { signal: this.ending.signal });
    });
    scene.on("afterRender", () => this.drew());
  }

  // Inflating takes a while, so frames wait their turn.
  inTurn(work) {
    this.queue = this.queue.then(work).catch((error) => {
      this.expected = null;
      if (!this.ending.signal.aborted) this.send({ kind: "error", text: String(error) });
    });
  }

  send(event) {
    if (this.ending.signal.aborted) return;
    try { this.model.send({ ...event, page: this.page }); } catch { /* The kernel has gone. */ }
  }

  receive(message, buffers) {
    if (!this.surfaces.size) return;
    if (message.fresh) {
      [this.expected, this.parts, this.greeted] = [message.n, [], false];
      this.inTurn(() => (this.stale = true));
      this.report();
    }
    if (message.n !== this.expected) {
      // Packets build on each other, so after a gap, as when the wifi drops, we must start again.
      if (!this.greeted || (message.hurry && !buffers.length)) this.greet();
      return;
    }
    this.expected++;
    this.parts.push(...buffers);
    const parts = message.whole ? this.parts.splice(0) : null;
    this.inTurn(async () => {
      if (parts && this.painter) this.show(...(await unpack(parts)));
      this.counts.arrived = message.sent;
      if (message.hurry) this.answer();
      else this.answerSoon();
    });
  }

  show(packet) {
    if (this.expected === null) return;
    if (this.stale) this.forget(); // Only now, so that the old picture stays until the new.
    for (const asset of packet.assets) this.painter.add(asset.number, asset, packet);
    this.painter.show((this.frame = nextFrame(this.frame, packet)));
    for (const number of packet.dropped) this.painter.drop(number);
    this.undrawn++;
    this.redraw();
  }

  forget() {
    this.painter?.clear();
    [this.frame, this.stale] = [undefined, false];
  }

  redraw() {
    if (!this.renderer || !this.watched) return;
    if (this.size) this.renderer.set(this.size); // A reconnection brings back the kernel's old size.
    this.renderer.trigger("rerender");
    if (this.awaited) return;
    this.awaited = true;
    requestAnimationFrame(() => this.awaited && setTimeout(() => this.recover(), RETRY_MS));
  }

  // Nothing was drawn, so the context is lost. pythreejs would hand out the same one for ever, but
  // it makes a new one for options that differ, as false and 0 do.
  recover() {
    if (!this.awaited) return;
    this.awaited = false;
    this.renderer.set("_alpha", this.renderer.get("_alpha") === false ? 0 : false);
    this.redraw();
  }

  drew() {
    this.awaited = false;
    if (!this.painter.scene.children.length) return;
    for (const { dataset } of this.surfaces.keys()) dataset.drawn = +(dataset.drawn ?? 0) + 1;
    if (!this.undrawn) return;
    this.counts.drawn++;
    this.counts.skipped += this.undrawn - 1;
    this.undrawn = 0;
  }

  answerSoon() {
    if (document.hidden) this.answer(); // A hidden page's timers may wait for a minute.
    else this.timer ??= setTimeout(() => this.answer(), ANSWER_EVERY_MS);
  }

  answer() {
    clearTimeout(this.timer);
    this.send({ kind: "answer", ...this.counts });
    [this.timer, this.counts.drawn, this.counts.skipped] = [null, 0, 0];
  }

  greet() {
    [this.expected, this.greeted] = [null, true];
    this.send({ kind: "hello" });
  }

  get watched() {
    return !!this.graphics && !document.hidden && [...this.surfaces.values()].some(Boolean);
  }

  report() {
    this.send({ kind: "watched", watched: this.watched });
    this.redraw();
  }

  add(surface) {
    this.surfaces.set(surface, false);
    if (this.surfaces.size === 1) this.greet();
  }

  remove(surface) {
    this.surfaces.delete(surface);
    if (this.surfaces.size) return this.report();
    this.expected = null;
    this.send({ kind: "goodbye" });
    this.inTurn(() => this.forget());
  }

  close() {
    this.ending.abort();
    this.surfaces.clear();
    this.inTurn(() => this.forget());
  }
}

function watchSize(el, connection, signal) {
  const measure = () => {
    const [width, height] = [el.clientWidth, el.clientHeight];
    if (!width || !height) return;
    if (!connection.model.get("fixed_size")) connection.size = { _width: width, _height: height };
    connection.redraw();
    connection.send({ kind: "size", width, height, ratio: devicePixelRatio });
  };
  observeUntil(signal, new ResizeObserver(measure), el);
  // A window that is dragged to the projector keeps its size, but not its pixels.
  const watchRatio = () => matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener(
    "change", () => (measure(), watchRatio()), { signal, once: true });
  watchRatio();
}

function watchSight(el, connection, signal) {
  let hearsKeys = false;
  const look = (entries) => {
    connection.surfaces.set(el, entries.at(-1).isIntersecting);
    connection.report();
    const root = el.closest(".simkit");
    if (root?.querySelector(".simkit-surface, .simkit-no-webgl") === el && !hearsKeys) {
      hearsKeys = true;
      listenToKeys(root, (event) => connection.send(event), signal);
    }
  };
  observeUntil(signal, new IntersectionObserver(look), el);
  document.addEventListener("visibilitychange", () => connection.report(), { signal });
}

export default () => {
  let lasting = null, connection = null;

  return {
    // The listeners of the model that `render` is given end with that one view. These do not.
    initialize({ model }) {
      lasting = model;
      outlastABusyPage(model);
      return () => connection?.close();
    },

    render({ el }) {
      connection ??= new Connection(lasting);
      const ending = new AbortController(), send = (event) => connection.send(event);
      connection.add(el);
      watchSight(el, connection, ending.signal);
      if (connection.graphics) {
        el.classList.add("simkit-surface");
        el.redraw = () => connection.redraw(); // For measuring the cost of drawing alone.
        watchSize(el, connection, ending.signal);
        listenToPointer(el, send, ending.signal);
      } else {
        el.className = "simkit-no-webgl";
        el.textContent =
          "This browser has no WebGL, so the view cannot be drawn. The controls and readouts " +
          "still work. Turn on hardware acceleration in its settings, or try another browser.";
      }
      return () => {
        ending.abort();
        connection.remove(el);
      };
    },
  };
};
