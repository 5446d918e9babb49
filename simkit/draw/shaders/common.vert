// Most techniques share one line of arithmetic, so that only the origin differs between a broken
// picture and a clean one. three.js would multiply the two matrices in float64 first, and hide the
// error. simkit/space/gpu.py predicts all of this to the bit.
const float MODEL_VIEW = 1.0, SPLIT = 2.0;
uniform float arithmetic;
uniform vec3 eyeHigh;
uniform vec3 eyeLow;
uniform mat4 viewFromRender;
uniform mat4 clipFromView;
uniform vec4 depthPass;  // See simkit/world/depth.py.
uniform vec3 towardSun;
uniform vec3 skyUp;
uniform float fogPerMetre;

varying float fog;
varying float depth;
#ifdef TEXTURED
varying vec2 onPicture;
#endif

#ifdef INSTANCED
// One draw takes many copies of a mesh. Each brings its own matrix and tint, and is then placed by
// the same arithmetic as any other.
attribute vec4 model0, model1, model2, model3, ownTint;
varying vec4 tint;
#define modelMatrix mat4(model0, model1, model2, model3)
// instanced.vert has the real main.
#define main mainOfOne
#endif

// For most techniques this is viewFromRender * (modelMatrix * vertex). The others only change a
// term of it, for software WebGL would work through every branch that had a product of its own.
vec4 viewPosition(vec3 vertex) {
    vec3 high = modelMatrix[3].xyz;
    vec3 low = vec3(modelMatrix[0].w, modelMatrix[1].w, modelMatrix[2].w);
    // The order is the split technique: the large halves must cancel first. A compiler may regroup
    // a sum whatever its parentheses say, but not across `max`, which here changes no value.
    vec3 fromEye = max(high - eyeHigh, -1e37) + (low - eyeLow);
    vec4 placed = vec4(mat3(modelMatrix) * vertex + (arithmetic == SPLIT ? fromEye : high), 1.0);
    return arithmetic == MODEL_VIEW ? placed : viewFromRender * placed;
}

// A direction in the mesh's own frame, turned and scaled into the render frame.
vec3 toRender(vec3 direction) {
    vec3 turned = mat3(modelMatrix) * direction;
    return arithmetic == MODEL_VIEW ? turned * mat3(viewFromRender) : turned;
}

// The same direction in the eye's frame.
vec3 viewDirection(vec3 direction) {
    vec3 turned = mat3(modelMatrix) * direction;
    return arithmetic == MODEL_VIEW ? turned : mat3(viewFromRender) * turned;
}

void place(vec4 view) {
    gl_Position = clipFromView * view;
    gl_Position.z = depthPass.x * view.z + depthPass.y;
    // The same point in smaller numbers. A clipper multiplies two, and at 1e21 m that overflows.
    gl_Position /= max(-depthPass.y, 1.0);
    fog = length(view.xyz * fogPerMetre);
    depth = -view.z;
#ifdef TEXTURED
    onPicture = uv;
#endif
}

// Sunlight plus skylight on a surface that faces along one of the mesh's own axes.
float lightAlong(vec3 axis) {
    vec3 turned = normalize(toRender(axis));
    return 0.60 + 0.13 * dot(turned, skyUp) + 0.38 * max(dot(turned, towardSun), 0.0);
}

// The same for any normal.
float light(vec3 facing) {
    vec3 x = modelMatrix[0].xyz, y = modelMatrix[1].xyz, z = modelMatrix[2].xyz;
    // Dividing by the squared scale keeps a normal upright on a stretched surface.
    vec3 scale = vec3(length(x), length(y), length(z));
    return lightAlong(facing / scale * (scale.x / scale));
}
