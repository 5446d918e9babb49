// The browser's end of the frame link. The kernel puts stage.js and input.js in front of it.

const ANSWER_EVERY_MS = 300;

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

async function connect(model, smooth, onDrawn) {
  const find = async (id) => {
    const found = await model.widget_manager.get_model(id);
    await found.initPromise;
    return found;
  };
  const renderer = await find(model.get("renderer_id"));
  if (smooth) {
    // A context's antialiasing is fixed, and a frozen view takes a new context when it next draws.
    renderer.set("_antialias", true);
    renderer.trigger("msg:custom", { type: "freeze" });
  }
  const scene = renderer.get("scene");
  const stage = new Stage(scene.obj, (await find(model.get("template_id"))).obj);
  let queue = Promise.resolve(), undrawn = 0, skipped = 0, timer = null;

  function answer() {
    model.send({ kind: "answer", skipped });
    [skipped, timer] = [0, null];
  }

  scene.on("afterRender", () => {
    if (stage.scene.children.length) onDrawn();
    if (!undrawn) return;
    [skipped, undrawn] = [skipped + undrawn - 1, 0];
    timer ??= setTimeout(answer, ANSWER_EVERY_MS);
  });
  // A new material may still be on its way, so frames wait their turn.
  model.on("msg:custom", (message, buffers) => {
    queue = queue.then(async () => {
      const materials = await Promise.all(message.styles.map(find));
      stage.show(message, [...buffers], materials.map((material) => material.obj));
      if (!undrawn++) renderer.trigger("rerender");
    }).catch((error) => model.send({ kind: "error", text: String(error) }));
  });
  model.send({ kind: "hello" });
  return { renderer, stage };
}

export default () => {
  const surfaces = new Map(); // One for each place where the widget is shown: is it on screen?
  let connection = null;

  function countDraw() {
    for (const surface of surfaces.keys()) surface.dataset.drawn = +(surface.dataset.drawn ?? 0) + 1;
  }

  return {
    initialize() {
      return () => connection?.then(({ stage }) => stage.clear());
    },

    async render({ model, el }) {
      const kind = graphics();
      if (!kind) {
        el.className = "simkit-no-webgl";
        el.textContent =
          "This browser has no WebGL, so the view cannot be drawn. The controls and readouts " +
          "still work. Turn on hardware acceleration in its settings, or try another browser.";
        return;
      }
      el.classList.add("simkit-surface");
      // Antialiasing costs software WebGL a quarter of its frames.
      const { renderer } = await (connection ??= connect(model, kind === "hardware", countDraw));
      const send = (event) => model.send(event), ending = new AbortController();
      const report = () =>
        send({ kind: "watched", watched: !document.hidden && [...surfaces.values()].some(Boolean) });

      const sight = new IntersectionObserver((entries) => {
        surfaces.set(el, entries.at(-1).isIntersecting);
        report();
        const root = el.closest(".simkit");
        if (root?.querySelector(".simkit-surface") === el && !el.dataset.listening) {
          el.dataset.listening = true;
          listenToKeys(root, send, ending.signal);
        }
        if (surfaces.get(el)) renderer.trigger("rerender");
      });
      const size = new ResizeObserver(() => {
        const [width, height] = [el.clientWidth, el.clientHeight];
        if (!width || !height || model.get("fixed_size")) return;
        renderer.set({ _width: width, _height: height });
        renderer.trigger("rerender");
        send({ kind: "size", width, height });
      });
      el.redraw = () => renderer.trigger("rerender"); // For measuring the cost of drawing alone.
      sight.observe(el);
      size.observe(el);
      document.addEventListener("visibilitychange", report, { signal: ending.signal });
      listenToPointer(el, send, ending.signal);

      return () => {
        sight.disconnect();
        size.disconnect();
        ending.abort();
        surfaces.delete(el);
        try { report(); } catch { /* The widget has closed. */ }
      };
    },
  };
};
