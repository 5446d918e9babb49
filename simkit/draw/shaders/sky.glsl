// Drawn behind everything, from the direction of each pixel's ray alone.
varying vec3 ray;

#ifdef VERTEX
void main() {
    vec3 ahead = vec3(position.x / clipFromView[0][0], position.y / clipFromView[1][1], -1.0);
    if (clipFromView[3][3] == 1.0) ahead.xy = 0.3 * position.xy; // Orthographic: a backdrop.
    ray = ahead * mat3(viewFromRender);
    gl_Position = vec4(position.xy, 0.9999999, 1.0);
}
#else
uniform vec3 zenith;
uniform vec3 skyUp;
uniform vec3 towardSun;
uniform float sunDisc;
uniform float cloudCover;

// 1 where a ray meets a cloud, in a flat layer of square cells at this height.
float cloud(vec2 slope, float height) {
    vec2 cell = floor(slope * height + vec2(9.0, 14.0));
    vec3 turns = cell.x * vec3(0.0748, 0.03024, 0.17985) + cell.y * vec3(0.02706, -0.09708, 0.1321);
    // Parabolas, which cost software WebGL less than sines.
    vec3 part = fract(turns + 0.5) - 0.5, waves = part * (7.8 - 15.6 * abs(part));
    return step(0.78, waves.x * (0.6 + 0.5 * waves.y) + 0.45 * waves.y + 0.3 * waves.z);
}

void main() {
    vec3 direction = normalize(ray);
    float height = clamp(2.2 * dot(direction, skyUp) - 0.12, 0.0, 1.0);
    float sun = sunDisc * dot(direction, towardSun);
    vec3 color = mix(horizon, zenith, height * (2.0 - height));
    if (cloudCover > 0.0 && direction.y > 0.05) {
        // A shaded underside, and a bright layer just above it that shows as the sides.
        vec2 slope = direction.xz / direction.y;
        float under = cloud(slope, 4.0), side = max(cloud(slope, 4.14), cloud(slope, 4.28));
        float clear = 0.92 * smoothstep(0.05, 0.2, direction.y);
        color = mix(color, mix(vec3(1.0), vec3(0.9, 0.93, 0.98), under), clear * max(under, side));
    }
    gl_FragColor = vec4(mix(color, vec3(1.0, 0.98, 0.9), smoothstep(0.9985, 0.9992, sun)), 1.0);
}
#endif
