// Reads the packets that packets.py writes, and puts their frames into a three.js scene. The live
// view and the exported page both draw with it.

const ARRAYS = {
  int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  int32: Int32Array, uint32: Uint32Array, float32: Float32Array,
};
const FLOATS_PER_POSE = 20, FLOATS_PER_PASS = 6, WORDS_PER_RUN = 6;
const POSE_ATTRIBUTES = ["model0", "model1", "model2", "model3", "ownTint"];
// three.js's constants.
const REPEAT = 1000, NEAREST = 1003, LINEAR = 1006, MIPMAPPED = 1008, FRONT_SIDE = 0, DOUBLE_SIDE = 2;

async function inflated(parts) {
  const { readable, writable } = new DecompressionStream("deflate"), writer = writable.getWriter();
  // The reader throws any error too.
  Promise.all([...parts.map((part) => writer.write(part)), writer.close()]).catch(() => {});
  return new Uint8Array(await new Response(readable).arrayBuffer());
}

// The packets in one deflated stream, which has come in `parts`.
async function unpack(parts) {
  const bytes = await inflated(parts), packets = [];
  let at = 0;
  const take = (length) => bytes.slice(at, (at += length));
  while (at < bytes.length) {
    const header = take(new DataView(take(4).buffer).getUint32(0, true));
    const packet = JSON.parse(new TextDecoder().decode(header)), arrays = packet.lengths.map(take);
    packet.read = (n, dtype) => new ARRAYS[dtype](arrays[n].buffer);
    // The integers of meshes and textures come as the change from the row before.
    packet.readRows = ([n, dtype, size]) => {
      const steps = arrays[n], row = size * ARRAYS[dtype].BYTES_PER_ELEMENT;
      if (dtype !== "float32") for (let i = row; i < steps.length; i++) steps[i] += steps[i - row];
      return packet.read(n, dtype);
    };
    packets.push(packet);
  }
  return packets;
}

// What `packet` makes of the frame `before` it.
function nextFrame(before, packet) {
  const frame = { ...before, uniforms: { ...before?.uniforms } };
  for (const [name, n] of Object.entries(packet.uniforms)) frame.uniforms[name] = [...packet.read(n, "float32")];
  if ("runs" in packet) frame.runs = packet.read(packet.runs, "uint32");
  if ("poses" in packet) {
    frame.poses = posesFrom(frame.poses, packet.read(packet.steps, "int32"), packet.read(packet.poses, "float32"));
  }
  return frame;
}

// three.js asks a matrix's determinant whether it mirrors. Its bottom row may hold other data.
function determinant3x3() {
  const [a, b, c, , d, e, f, , g, h, i] = this.elements;
  return a * (e * i - f * h) - d * (b * i - c * h) + g * (b * f - c * e);
}

// Each pose is one of `before`, or else the next of `fresh`.
function posesFrom(before, steps, fresh) {
  const poses = new Float32Array(steps.length * FLOATS_PER_POSE);
  let place = 0, to = 0, next = 0;
  for (const step of steps) {
    let from = (place += step) * FLOATS_PER_POSE;
    for (let i = 0; i < FLOATS_PER_POSE; i++) poses[to++] = place < 0 ? fresh[next++] : before[from++];
  }
  return poses;
}

class Painter {
  // `three` has those of three.js's classes that are used here.
  constructor(scene, three) {
    Object.assign(this, { scene, three, assets: new Map() });
    this.uniforms = { tint: { value: new Float32Array(4) }, picture: { value: null }, depthPass: {} };
    scene.autoUpdate = false;
    // pythreejs lends the same context to other views.
    scene.onAfterRender = (renderer) => renderer.context.depthRange(...(this.range = [0, 1]));
    this.clear();
  }

  // Keeps an `asset` of `packet`, for frames to name by its `number`.
  add(number, asset, packet) {
    this.assets.set(number, this[asset.kind](asset, packet));
  }

  show({ uniforms, runs, poses }) {
    for (const [name, values] of Object.entries(uniforms)) {
      (this.uniforms[name] ??= {}).value = values.length === 1 ? values[0] : values;
    }
    const passes = [], crowdsUsed = new Map();
    for (let n = 0; n < uniforms.passes.length; n += FLOATS_PER_PASS) {
      passes.push({ uniform: uniforms.passes.slice(n, n + 4), range: uniforms.passes.slice(n + 4, n + 6) });
    }
    this.scene.children = [];
    for (let n = 0, start = 0; n < runs.length; n += WORDS_PER_RUN) {
      const [mesh, style, texture, nearest, farthest, count] = runs.subarray(n, n + WORDS_PER_RUN);
      const own = poses.subarray(start, (start += count * FLOATS_PER_POSE)), single = this.assets.get(mesh);
      const geometry = count > 1 ? this.crowd(single, own, crowdsUsed) : single;
      for (let pass = farthest; pass >= nearest; pass--) {
        const object = (this.pool[this.scene.children.length] ??= this.object(single));
        // three.js knows its classes by flags, so one kind of object serves for lines too.
        object.isMesh = !single.lines;
        object.isLine = object.isLineSegments = single.lines;
        object.geometry = geometry;
        object.material = this.assets.get(style);
        object.picture = this.assets.get(texture) ?? null;
        object.matrixWorld.fromArray(own);
        object.tint = own.subarray(16, FLOATS_PER_POSE);
        object.pass = passes[pass];
        object.renderOrder = this.scene.children.push(object);
      }
    }
    this.pool.length = this.scene.children.length;
  }

  // `geometry` once for each of `poses`, in one draw. The flags make it an instanced class.
  crowd(geometry, poses, used) {
    const n = used.get(geometry) ?? 0;
    used.set(geometry, n + 1);
    if (!geometry.crowds[n]) {
      const crowd = (geometry.crowds[n] = new this.three.BufferGeometry());
      const data = new this.three.BufferAttribute(poses, 4);
      Object.assign(data, { isInstancedInterleavedBuffer: true, stride: FLOATS_PER_POSE, meshPerAttribute: 1 });
      Object.assign(crowd, { isInstancedBufferGeometry: true, index: geometry.index, data });
      Object.assign(crowd.attributes, geometry.attributes);
      POSE_ATTRIBUTES.forEach((name, i) => {
        crowd.attributes[name] = { isInterleavedBufferAttribute: true, data, itemSize: 4, offset: 4 * i };
      });
    }
    const crowd = geometry.crowds[n];
    Object.assign(crowd.data, { array: poses, needsUpdate: true });
    crowd.maxInstancedCount = poses.length / FLOATS_PER_POSE;
    return crowd;
  }

  mesh({ lines, arrays }, packet) {
    const geometry = new this.three.BufferGeometry();
    for (const [name, array] of Object.entries(arrays)) {
      const attribute = new this.three.BufferAttribute(packet.readRows(array), array[2], name === "color");
      if (name === "index") geometry.setIndex(attribute);
      else geometry.addAttribute(name, attribute);
    }
    return Object.assign(geometry, { lines, crowds: [] });
  }

  texture({ size, smooth, pixels }, packet) {
    return Object.assign(new this.three.DataTexture(packet.readRows(pixels), ...size), {
      wrapS: REPEAT, wrapT: REPEAT, magFilter: smooth ? LINEAR : NEAREST, minFilter: MIPMAPPED,
      generateMipmaps: true, needsUpdate: true,
    });
  }

  style({ sources: [vertexShader, fragmentShader], two_sided, blended, on_top }) {
    return Object.assign(new this.three.ShaderMaterial(), {
      vertexShader, fragmentShader, uniforms: this.uniforms,
      extensions: { derivatives: fragmentShader.includes("fwidth") },
      side: two_sided ? DOUBLE_SIDE : FRONT_SIDE, transparent: blended, depthWrite: !blended, depthTest: !on_top,
      defaultAttributeValues: { color: [1, 1, 1], normal: [0, 1, 0] },
    });
  }

  drop(number) {
    const asset = this.assets.get(number);
    for (const each of [...(asset?.crowds ?? []), asset]) each?.dispose();
    this.assets.delete(number);
  }

  clear() {
    this.scene.children = [];
    for (const number of [...this.assets.keys()]) this.drop(number);
    this.pool = [];
  }

  object(geometry) {
    const object = new this.three.Mesh(geometry), { tint, picture, depthPass } = this.uniforms;
    object.frustumCulled = false; // The kernel has culled, in float64.
    object.matrixWorld.determinant = determinant3x3;
    object.onBeforeRender = (renderer) => {
      if (this.range !== object.pass.range) renderer.context.depthRange(...(this.range = object.pass.range));
      const sameLook = object.picture === picture.value && object.tint.every((v, i) => v === tint.value[i]);
      if (sameLook && object.pass.uniform === depthPass.value) return;
      picture.value = object.picture;
      depthPass.value = object.pass.uniform;
      tint.value.set(object.tint);
      object.material.uniformsNeedUpdate = true;
    };
    return object;
  }
}
