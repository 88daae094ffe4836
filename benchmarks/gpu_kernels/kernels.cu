// Each kernel takes the two extents of its index space, and then its arrays. Nothing is checked.
// A shape is a row of the table that `benchmarks/gpu.py` makes of the scene.
struct Vec { double x, y, z; };
struct Shape { double kind; Vec point, normal; double radius, material; Vec tint, odd; double shine; };
enum { SPHERE, PLANE, DISC };
enum { MATTE, METAL, CHECKER };

__device__ Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Vec operator*(Vec a, double k) { return {a.x * k, a.y * k, a.z * k}; }
__device__ double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ Vec unit(Vec a) { return a * (1.0 / sqrt(dot(a, a))); }

// How far along the ray the shape is, or -1.
__device__ double distance(const Shape &shape, Vec origin, Vec direction) {
    Vec offset = shape.point - origin;
    double t;
    if (shape.kind == SPHERE) {
        double along = dot(offset, direction);
        double gap = along * along - dot(offset, offset) + shape.radius * shape.radius;
        if (gap < 0.0) return -1.0;
        t = along - sqrt(gap);
    } else {
        double slope = dot(shape.normal, direction);
        if (fabs(slope) < 1e-6) return -1.0;
        t = dot(offset, shape.normal) / slope;
        Vec spoke = origin + direction * t - shape.point;
        if (shape.kind == DISC && dot(spoke, spoke) > shape.radius * shape.radius) return -1.0;
    }
    return t < 1e-6 ? -1.0 : t;
}

extern "C" __global__ void raytrace(long rows, long n, const Shape *shapes, double *picture) {
    long row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows || column >= n) return;
    const int count = 12;
    Vec sun = unit({-0.5, 0.9, -0.4}), origin = {0.1371, 2.2193, -5.0717}, total = {};
    Vec direction = unit({(column + 0.5) / n - 0.5, 0.1537 - (row + 0.5) / n, 0.9});
    double weight = 1.0;
    for (int depth = 0; weight > 0.0; depth++) {
        const Shape *hit = nullptr;
        double best = 0.0;
        for (int at = 0; at < count; at++) {
            double t = distance(shapes[at], origin, direction);
            if (t > 0.0 && (!hit || t < best)) hit = shapes + at, best = t;
        }
        if (!hit) {
            total = total + Vec{0.5, 0.7, 1.0} * ((0.6 + 0.4 * direction.y) * weight);
            break;
        }
        origin = origin + direction * best;
        Vec normal = hit->kind == SPHERE ? unit(origin - hit->point)
                     : hit->normal * (dot(hit->normal, direction) < 0.0 ? 1.0 : -1.0);
        bool shaded = false;
        for (int at = 0; at < count && !shaded; at++) shaded = distance(shapes[at], origin, sun) > 0.0;
        double light = 0.15 + (shaded ? 0.0 : fmax(0.0, dot(normal, sun)));
        bool odd = hit->material == CHECKER && ((long)floor(origin.x) + (long)floor(origin.z)) & 1;
        double cosine = -dot(normal, direction), mirror = hit->shine;
        if (hit->material == METAL) mirror += (1.0 - mirror) * pow(1.0 - cosine, 5);
        if (depth == 4) mirror = 0.0;
        total = total + (odd ? hit->odd : hit->tint) * (light * (1.0 - mirror) * weight);
        direction = unit(direction + normal * (2.0 * cosine));
        weight *= mirror;
    }
    picture[row * n + column] = dot(total, {0.2126, 0.7152, 0.0722});
}

extern "C" __global__ void stencil(long rows, long columns, const double *source, double *target) {
    long i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= rows || j >= columns) return;
    long width = columns + 2, at = (i + 1) * width + j + 1;
    double around = source[at - width] + source[at + width] + source[at - 1] + source[at + 1];
    target[at] = source[at] + 0.2 * (around - 4.0 * source[at]);
}

extern "C" __global__ void gather(long, long n, const float *records, const int *trigger,
                                  const int *index, float *out) {
    long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && trigger[i] > 0) out[i] = records[2 * index[i] + 1] + 0.5f;
}

extern "C" __global__ void launch(long, long n, double *out) {
    long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 1.0;
}
