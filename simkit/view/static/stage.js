// Writes frames into the three.js scene that pythreejs made.

const ARRAYS = {
  int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  uint32: Uint32Array, float32: Float32Array,
};
const FLOATS_PER_DRAW = 20;
const REPEAT = 1000, NEAREST = 1003, LINEAR = 1006, MIPMAPPED = 1008; // three.js's constants.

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
    this.Texture = template.children[0].material.map.constructor;
    this.geometries = new Map();
    this.textures = new Map();
    this.pools = { mesh: [], lines: [] };
    this.uniforms = { tint: { value: new Float32Array(4) }, picture: { value: null } };
    scene.autoUpdate = false;
  }

  show(message, buffers, materials) {
    for (const mesh of message.added) this.add(mesh, buffers.splice(0, mesh.arrays.length));
    for (const texture of message.textures) this.addTexture(texture, buffers.shift());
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
    for (let n = 0; n < draws.length / 3; n++) {
      const geometry = this.geometries.get(draws[3 * n]);
      if (!geometry) continue; // Sent before this page said hello.
      const object = (this.pools[geometry.kind][used[geometry.kind]++] ??= this.object(geometry));
      const start = n * FLOATS_PER_DRAW;
      object.geometry = geometry;
      object.material = materials[draws[3 * n + 1]];
      object.picture = this.textures.get(draws[3 * n + 2]) ?? null;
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

  addTexture({ number, width, height, smooth }, buffer) {
    const texture = new this.Texture(typed(Uint8Array, buffer), width, height);
    Object.assign(texture, {
      wrapS: REPEAT, wrapT: REPEAT, magFilter: smooth ? LINEAR : NEAREST, minFilter: MIPMAPPED,
      generateMipmaps: true, needsUpdate: true,
    });
    this.textures.set(number, texture);
  }

  drop(number) {
    for (const held of [this.geometries, this.textures]) {
      held.get(number)?.dispose();
      held.delete(number);
    }
  }

  clear() {
    this.scene.children = [];
    for (const number of [...this.geometries.keys(), ...this.textures.keys()]) this.drop(number);
  }

  object(geometry) {
    const object = new (geometry.kind === "lines" ? this.Lines : this.Mesh)(geometry);
    const tint = this.uniforms.tint.value, picture = this.uniforms.picture;
    object.frustumCulled = false; // The kernel has culled, in float64.
    object.matrixWorld.determinant = determinant3x3;
    object.onBeforeRender = () => {
      if (object.picture === picture.value && object.tint.every((v, i) => v === tint[i])) return;
      picture.value = object.picture;
      tint.set(object.tint);
      object.material.uniformsNeedUpdate = true;
    };
    return object;
  }
}
