varying vec3 shade;
varying vec3 cell;

#ifdef VERTEX
attribute vec4 paintAndFace;

void main() {
    float face = paintAndFace.a, side = 1.0 - 2.0 * mod(face, 2.0);
    vec3 facing = side * (face < 2.0 ? vec3(0, 1, 0) : face < 4.0 ? vec3(1, 0, 0) : vec3(0, 0, 1));
    place(viewPosition(position));
    shade = paintAndFace.rgb / 255.0 * light(facing);
    cell = position - 0.5 * facing;
}
#else
void main() {
    // Each block is a little lighter or darker, so that merged faces still read as blocks.
    float grain = fract(dot(floor(cell), vec3(0.7549, 0.5698, 0.3183)));
    paint(vec4(shade * (0.955 + 0.09 * fract(grain * grain * 19.0)), 1.0));
}
#endif
