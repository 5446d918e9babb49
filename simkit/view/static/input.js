// Reports keys and the pointer to the kernel.

const TYPING = "input[type=text], input[type=number], textarea, select, [contenteditable=true]";
const CLICK_PX = 4;

function listenToKeys(root, send, signal) {
  const held = new Set();
  const report = (pressed) => send({ kind: "keys", held: [...held], pressed });
  root.tabIndex = 0;
  root.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter")) return;
    // Otherwise D, D would delete the cell.
    event.stopPropagation();
    const slides = event.target.matches("[role=slider]") && /^(Arrow|Home|End|Page)/.test(event.code);
    if (slides || event.target.matches(TYPING) || /^(Tab|Enter|F\d+)$/.test(event.code)) return;
    event.preventDefault();
    if (event.repeat && !event.code.startsWith("Arrow")) return;
    held.add(event.code);
    report(event.code);
  }, { signal });
  root.addEventListener("keyup", (event) => held.delete(event.code) && report(null), { signal });
  root.addEventListener("focusout", () => {
    if (!held.size) return;
    held.clear();
    report(null);
  }, { signal });
}

function listenToPointer(surface, send, signal) {
  let travelled = null, drag = [0, 0], last = null, timer = null;
  // From -1 to 1 across the view, with y up.
  const where = (event) => {
    const box = surface.getBoundingClientRect();
    return [
      (2 * (event.clientX - box.left)) / box.width - 1,
      1 - (2 * (event.clientY - box.top)) / box.height,
    ];
  };
  const report = (at) => {
    last = at;
    timer ??= setTimeout(() => {
      send({ kind: "pointer", at: last, drag });
      [drag, timer] = [[0, 0], null];
    }, 30);
  };
  const on = (type, listener) => surface.addEventListener(type, listener, { signal });
  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    travelled = 0;
    surface.setPointerCapture(event.pointerId);
  });
  on("mousedown", (event) => {
    // A shift-click would otherwise select cells.
    event.preventDefault();
    event.stopPropagation();
    surface.closest(".simkit")?.focus({ preventScroll: true });
  });
  on("pointermove", (event) => {
    if (travelled !== null) {
      travelled += Math.hypot(event.movementX, event.movementY);
      drag = [drag[0] + event.movementX, drag[1] + event.movementY];
    }
    report(where(event));
  });
  on("pointerup", (event) => {
    if (travelled !== null && travelled < CLICK_PX) {
      send({ kind: "click", at: where(event), shift: event.shiftKey });
    }
    travelled = null;
  });
  on("pointercancel", () => (travelled = null));
  on("pointerleave", () => report(null));
}
