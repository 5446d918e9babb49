// Every technique is drawn through this arithmetic, so that only the origin differs between a
// broken picture and a clean one. three.js would multiply the two matrices in float64 first, and
// hide the error.
uniform mat4 viewFromRender;
uniform mat4 clipFromView;
uniform vec2 depthRange;
uniform vec3 towardSun;
uniform vec3 skyUp;
uniform float fogPerMetre;

varying float fog;
varying float depth;

vec4 viewPosition(vec3 vertex) {
    return viewFromRender * (modelMatrix * vec4(vertex, 1.0));
}

void place(vec4 view) {
    gl_Position = clipFromView * view;
    fog = length(view.xyz) * fogPerMetre;
    depth = -view.z;
#ifdef LOG_DEPTH
    // Clips at the near plane only. The fragment shader writes the real depth.
    gl_Position.z = 0.5 * depth - 1.5 * depthRange.x;
#endif
}

// Sunlight plus skylight on a surface with this normal in the mesh's own frame.
float light(vec3 facing) {
    vec3 x = modelMatrix[0].xyz, y = modelMatrix[1].xyz, z = modelMatrix[2].xyz;
    // Dividing by the squared scale keeps a normal upright on a stretched surface.
    vec3 scale = vec3(length(x), length(y), length(z));
    vec3 weights = facing / scale * (scale.x / scale);
    vec3 turned = normalize(x * weights.x + y * weights.y + z * weights.z);
    return 0.60 + 0.13 * dot(turned, skyUp) + 0.38 * max(dot(turned, towardSun), 0.0);
}
