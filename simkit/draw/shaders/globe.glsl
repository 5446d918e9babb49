// The ground of a globe: land, sea, and a graticule that grows finer as the eye comes near.
varying vec3 land;
varying float brightness;
varying vec4 mapped;
varying vec3 fromEye;

#ifdef VERTEX
attribute vec3 color;
attribute vec4 chart;  // Longitude and latitude from a round number, degrees a metre, inland.

void main() {
    vec4 view = viewPosition(position);
    place(view);
    land = color;
    brightness = light(normal);
    mapped = chart;
    fromEye = view.xyz * chart.z / length(viewDirection(vec3(1, 0, 0)));
}
#else
// 1 on a line, of those that lie `gap` degrees apart. Lines that would crowd fade out.
float graticule(float gap) {
    vec2 pixel = fwidth(mapped.xy) + 1e-12;
    vec2 away = abs(fract(mapped.xy / gap + 0.5) - 0.5) * gap / pixel;
    vec2 ink = clamp(1.1 - away, 0.0, 1.0) * smoothstep(2.0, 9.0, gap / pixel);
    return max(ink.x, ink.y);
}

void main() {
    float level = clamp(log2(0.25 * length(fromEye)) * 0.30103, -5.0, 1.0);
    float gap = pow(10.0, floor(level));
    float fine = graticule(gap) * (1.0 - fract(level));
    float ink = max(fine, graticule(min(10.0 * gap, 30.0)));
    vec3 sea = mix(vec3(0.2, 0.5, 0.72), vec3(0.09, 0.27, 0.52), smoothstep(0.0, 4.0, -mapped.w));
    vec3 color = mix(sea, land, clamp(mapped.w / (fwidth(mapped.w) + 1e-9) + 0.5, 0.0, 1.0));
    paint(vec4(mix(color, vec3(1.0), 0.35 * ink) * brightness, 1.0));
}
#endif
