// Drawn behind everything, from the direction of each pixel's ray alone.
varying vec3 ray;

#ifdef VERTEX
void main() {
    vec3 ahead = vec3(position.x / clipFromView[0][0], position.y / clipFromView[1][1], -1.0);
    if (clipFromView[3][3] == 1.0) ahead.xy = 0.3 * position.xy; // Orthographic: a backdrop.
    ray = ahead * mat3(viewFromRender[0].xyz, viewFromRender[1].xyz, viewFromRender[2].xyz);
    gl_Position = vec4(position.xy, 0.9999999, 1.0);
}
#else
uniform vec3 zenith;
uniform vec3 skyUp;
uniform vec3 towardSun;
uniform float sunDisc;

void main() {
    vec3 direction = normalize(ray);
    float height = clamp(2.2 * dot(direction, skyUp) - 0.12, 0.0, 1.0);
    float sun = sunDisc * dot(direction, towardSun);
    vec3 color = mix(horizon, zenith, height * (2.0 - height));
    gl_FragColor = vec4(mix(color, vec3(1.0, 0.98, 0.9), smoothstep(0.9985, 0.9992, sun)), 1.0);
#ifdef LOG_DEPTH
    gl_FragDepthEXT = 0.9999999;
#endif
}
#endif
