// A ball of any size at any distance, drawn on one card that faces the eye. Lengths are divided by
// the distance at once, so that no square overflows float32.
//
// A card is flat, and so cannot hide what is sunk into the ball. An orb that needs to is drawn a
// second time, not BLENDED, on a solid dome: see `domes_for` in simkit/scene/orbs.py.
const float OCEAN = 1.0, GAS = 2.0, STAR = 3.0;
varying vec3 towardCard;  // The ray meets the card at xy / z, which is 1 at the ball's outline.
varying vec3 across, upward, toward, toStar;  // In the ball's own frame.
varying vec4 shape;  // Sine and cosine of the angular radius, the surface, and the glow's reach.
varying float pixelOnCard;

#ifdef VERTEX
attribute vec3 radiusGlowSurface;
uniform mat4 nearestStars;
uniform float viewHeightPx;

float magnitude(vec3 v) {
    float largest = max(max(abs(v.x), abs(v.y)), max(abs(v.z), 1e-30));
    return largest * length(v / largest);
}

void main() {
    vec3 center = viewPosition(vec3(0.0)).xyz;
    // To an orthographic camera, every ball lies straight ahead and a million radii away.
    bool parallel = clipFromView[3][3] == 1.0;
    float range = magnitude(center), scale = length(modelMatrix[0].xyz);
    float pixel = 2.0 / (viewHeightPx * clipFromView[1][1]);
    if (parallel) {
        range = 1e6 * radiusGlowSurface.x * scale;
        pixel /= range;
    }
    // Too small to see, it stays a point of light, as a planet in the night sky does.
    float sine = max(radiusGlowSurface.x * scale / range, 1.5 * pixel);
    float cosine = sqrt(max(1.0 - sine * sine, 1e-8));

    vec3 z = parallel ? vec3(0, 0, -1) : center / range;
    vec3 x = normalize(cross(z, abs(z.y) < 0.9 ? vec3(0, 1, 0) : vec3(1, 0, 0))), y = cross(x, z);
    float reach = radiusGlowSurface.y + pixel / sine;
#ifdef BLENDED
    // The card lies in the plane of the ball's outline. It then hides just what the ball would, of
    // all that is outside the ball.
    towardCard = vec3(sign(position.xy) * reach, 1.0);
    float rise = 0.0;
#else
    // The mesh is a sphere. It is spread over just the part of the ball that the eye can see, with
    // its south pole nearest, so that it is as fine for one who stands there as from afar.
    vec3 unit = position / radiusGlowSurface.x;
    vec2 aside = unit.xz / sqrt(2.0 - 2.0 * unit.y);
    float spread = dot(aside, aside), rise = sqrt(max(1.0 - spread * cosine * cosine, 0.0));
    // This is (1 - sine * rise) / cosine², in a form in which nothing cancels.
    float ahead = 1.0 / (1.0 + sine) + sine * spread / (1.0 + rise);
    // A few float32 steps further off, so that rounding never buries what lies on the ground.
    towardCard = vec3(aside, ahead + 3e-7 / (cosine * cosine));
#endif
    vec3 ray = z * cosine * towardCard.z + (x * towardCard.x + y * towardCard.y) * sine;
    float tangent = range * cosine;
    gl_Position = clipFromView * vec4(ray, 0.0);
    gl_Position.z = depthPass.x * ray.z + depthPass.y / tangent;
    depth = -ray.z * tangent;
    if (sine >= 1.0) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);  // From inside, nothing is drawn.
    if (parallel) place(vec4(center + vec3(towardCard.xy, rise) * sine * range, 1.0));

    vec3 sun = mat3(viewFromRender) * towardSun;
    float nearest = 1e38;
    for (int n = 0; n < 4; n++) {
        vec3 offset = nearestStars[n].xyz - center;
        float away = magnitude(offset);
        if (nearestStars[n].w > 0.0 && away < nearest) {
            nearest = away;
            sun = offset / max(away, 1e-30);
        }
    }
    mat3 viewFromBall = mat3(
        viewDirection(vec3(1, 0, 0)), viewDirection(vec3(0, 1, 0)), viewDirection(vec3(0, 0, 1))) / scale;
    across = x * viewFromBall;
    upward = y * viewFromBall;
    toward = z * viewFromBall;
    toStar = sun * viewFromBall;
    shape = vec4(sine, cosine, radiusGlowSurface.z, reach);
    pixelOnCard = pixel / sine;
}
#else
// Smooth, from about -1 to 1. Waves bent by waves cost software WebGL far less than lattice noise.
float swirl(vec3 p) {
    const mat3 TWIST = mat3(0.0, 1.6, 1.2, -1.6, 0.72, -0.96, -1.2, -0.96, 1.28);
    float sum = 0.0, weight = 0.42;
    for (int n = 0; n < 4; n++) {
        vec3 wave = abs(fract(p) * 2.0 - 1.0);
        wave = wave * wave * (6.0 - 4.0 * wave) - 1.0;
        sum += weight * (wave.x * wave.y + wave.z * 0.6);
        p = TWIST * (p + 0.11 * wave.yzx) + 0.37;
        weight *= 0.58;
    }
    return sum;
}

vec3 ground(vec3 normal, float surface) {
    vec3 seed = 17.0 * tint.gbr;
    float rough = swirl(normal * (surface == 0.0 ? 1.7 : 0.9) + seed);
    float latitude = dot(normal, normalize(vec3(sin(seed.x) * 0.4, 1.0, 0.2)));
    if (surface == GAS) {
        float belt = latitude * 9.0 + rough * 0.55 + seed.y;
        float tone = 0.5 + 0.3 * sin(belt * 1.3) + 0.2 * sin(belt * 3.7);
        return mix(tint.rgb * tint.rgb * 0.85, mix(tint.rgb, vec3(1.0, 0.97, 0.9), 0.6), tone);
    }
    if (surface == OCEAN) {
        vec3 land = mix(vec3(0.2, 0.5, 0.22), vec3(0.72, 0.62, 0.38), smoothstep(0.2, 0.6, rough));
        vec3 color = mix(tint.rgb * (0.85 + 0.4 * rough), land, smoothstep(0.1, 0.13, rough));
        float ice = smoothstep(0.86, 0.9, abs(latitude) + 0.1 * rough);
        float cloud = smoothstep(0.1, 0.65, swirl(normal * vec3(0.9, 1.9, 0.9) - seed));
        return mix(color, vec3(1.0), max(ice, 0.9 * cloud));
    }
    if (surface == STAR) return mix(tint.rgb, vec3(1.0), 0.75 + 0.15 * rough);
    return tint.rgb * (0.72 + 0.22 * rough + 0.14 * smoothstep(-0.25, -0.1, rough));
}

void main() {
    float sine = shape.x, cosine = shape.y, surface = floor(shape.z + 0.5);
    vec2 card = towardCard.xy / towardCard.z;
    float radius = length(card), pixel = pixelOnCard;
    float beyond = clamp((radius - 1.0) / (shape.w - 1.0), 0.0, 1.0), fade = 1.0 - beyond;

    // Where this pixel's ray meets the ball, or passes closest to it.
    vec3 sideways = across * card.x + upward * card.y;
    float slant = sqrt(cosine * cosine + sine * sine * radius * radius);
    vec3 ray = (toward * cosine + sideways * sine) / slant;
    float facing = cosine * sqrt(max(1.0 - radius * radius, 0.0)) / slant;
    vec3 miss = (sideways * cosine - toward * sine * radius * radius) / (slant * slant);
    vec3 normal = normalize(miss - ray * facing);

    float sun = dot(normal, toStar);
    vec3 air = mix(tint.rgb, vec3(0.6, 0.8, 1.0), 0.5);
    float thickness = (surface == 0.0 ? 0.15 : 0.8) * smoothstep(-0.5, 0.5, sun);
    vec4 color = vec4(air, thickness * fade * fade * fade);
    if (surface == STAR) {
        float glare = fade * fade / (1.0 + 1.1 * max(radius - 1.0, 0.0));
        color = vec4(mix(tint.rgb, vec3(1.0), 0.5 * glare * glare), glare);
    }
    float cover = clamp((1.0 - radius) / pixel + 0.5, 0.0, 1.0);
#ifndef BLENDED
    if (cover < 1.0) discard;  // The soft edge is left to the card.
#endif
    if (cover > 0.0) {
        vec3 lit = ground(normal, surface);
        float limb = (1.0 - facing) * (1.0 - facing);
        if (surface == STAR) lit = mix(lit, color.rgb, limb);
        else {
            float day = max(smoothstep(-0.25, 0.75, sun), min(pixel * pixel * 2.0, 1.0));
            lit = mix(lit * mix(vec3(0.12, 0.14, 0.22), vec3(1.05), day), air, limb * thickness);
        }
        float alpha = mix(color.a, 1.0, cover);
        color = vec4(mix(color.rgb, lit, cover / alpha), alpha);
    }
    gl_FragColor = vec4(color.rgb, color.a * tint.a * inThisSlab());
}
#endif
