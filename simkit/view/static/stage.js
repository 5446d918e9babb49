// Writes frames into the three.js scene that pythreejs made.

const ARRAYS = {
  int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  uint32: Uint32Array, float32: Float32Array,
};
const FLOATS_PER_DRAW = 20;

function typed(kind, view) {
  return new kind(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

// three.js asks a matrix's determinant whether it mirrors. Its bottom row may hold other data.
function determinant3x3() {
  const [a, b, c, , d, e, f, , g, h, i] = this.elements;
  return a * (e * i - f * h) - d * (b * i - c * h) + g * (b * f - c * e);
}

class Stage {
  // `template` holds one mesh and one set of lines: pythreejs does not export three.js's classes.
  constructor(scene, template) {
    this.scene = scene;
    [this.Mesh, this.Lines] = template.children.map((child) => child.constructor);
    const geometry = template.children[0].geometry;
    this.Geometry = geometry.constructor;
    this.Attribute = geometry.attributes.position.constructor;
    this.geometries = new Map();
    this.pools = { mesh: [], lines: [] };
    this.uniforms = { tint: { value: new Float32Array(4) } };
    scene.autoUpdate = false;
  }

  show(message, buffers, materials) {
    for (const mesh of message.added) this.add(mesh, buffers.splice(0, mesh.arrays.length));
    for (const [name, values] of Object.entries(message.uniforms)) {
      (this.uniforms[name] ??= {}).value = values.length === 1 ? values[0] : values;
    }
    for (const material of materials) {
      material.uniforms = this.uniforms;
      material.defaultAttributeValues = { color: [1, 1, 1], normal: [0, 1, 0] };
    }
    const poses = typed(Float32Array, buffers[0]), draws = typed(Uint32Array, buffers[1]);
    const used = { mesh: 0, lines: 0 };
    this.scene.children = [];
    for (let n = 0; n < draws.length / 2; n++) {
      const geometry = this.geometries.get(draws[2 * n]);
      if (!geometry) continue; // Sent before this page said hello.
      const object = (this.pools[geometry.kind][used[geometry.kind]++] ??= this.object(geometry));
      const start = n * FLOATS_PER_DRAW;
      object.geometry = geometry;
      object.material = materials[draws[2 * n + 1]];
      object.matrixWorld.fromArray(poses, start);
      object.tint = poses.subarray(start + 16, start + FLOATS_PER_DRAW);
      object.renderOrder = n;
      this.scene.children.push(object);
    }
    for (const kind in used) this.pools[kind].length = used[kind];
    for (const number of message.dropped) this.drop(number);
  }

  add({ number, lines, arrays }, buffers) {
    const geometry = new this.Geometry();
    geometry.kind = lines ? "lines" : "mesh";
    arrays.forEach(([name, dtype, size], n) => {
      const attribute = new this.Attribute(typed(ARRAYS[dtype], buffers[n]), size, name === "color");
      if (name === "index") geometry.setIndex(attribute);
      else geometry.addAttribute(name, attribute);
    });
    this.geometries.set(number, geometry);
  }

  drop(number) {
    this.geometries.get(number)?.dispose();
    this.geometries.delete(number);
  }

  clear() {
    this.scene.children = [];
    for (const number of [...this.geometries.keys()]) this.drop(number);
  }

  object(geometry) {
    const object = new (geometry.kind === "lines" ? this.Lines : this.Mesh)(geometry);
    const tint = this.uniforms.tint.value;
    object.frustumCulled = false; // The kernel has culled, in float64.
    object.matrixWorld.determinant = determinant3x3;
    object.onBeforeRender = () => {
      if (object.tint.every((value, i) => value === tint[i])) return;
      tint.set(object.tint);
      object.material.uniformsNeedUpdate = true;
    };
    return object;
  }
}
