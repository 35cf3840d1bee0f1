#include "draw.h"

#include <math.h>

static const double RARELY = 0.004;  // for each option, of which a case has dozens

static uint64_t state;
static bool valid;
int preferred_type = -1;

void start_drawing(uint64_t seed) {
    state = seed, valid = true;
    state = random_bits();
}

// SplitMix64.
uint64_t random_bits(void) {
    uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

int64_t between(int64_t low, int64_t high) {
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

bool chance(double probability) { return (double)(random_bits() >> 11) * 0x1p-53 < probability; }

int64_t draw_size(int64_t most) {
    if (chance(0.2)) return between(1, least(most, 4));
    int64_t size = between(1, most), tile = ONE_OF(4, 6, 8, 16, 64);
    return chance(0.5) ? size : least(greatest(size / tile * tile + between(-1, 1), 1), most);
}

void require(bool holds) { valid &= holds; }
bool is_valid(void) { return valid; }

int64_t option(int64_t usual, int64_t low, int64_t high) {
    int64_t value = usual;
    if (chance(RARELY)) {
        value = ONE_OF(INT64_MIN, INT32_MIN, -1, low - 1, low, high, high + 1, INT32_MAX,
                       INT64_C(1) << 32, INT64_MAX, INT64_C(1) << between(0, 62));
    }
    require(low <= value && value <= high);
    return value;
}

int choice(int last) {
    if (!chance(RARELY)) return (int)between(0, last);
    require(false);
    return (int)ONE_OF(-1, last + 1, INT32_MAX, INT32_MIN);
}

int64_t matching(int64_t size) {
    if (!chance(RARELY)) return size;
    require(false);
    return size + between(2, 3);  // never 1, which would broadcast
}

float scale_option(float usual) {
    if (!chance(RARELY)) return usual;
    require(false);
    return (float[]){0, -1, INFINITY, NAN}[between(0, 3)];
}

int32_t draw_zero_point(ag_type type) {
    int low = lowest_of(type), high = is_byte(type) ? low + 255 : 0;
    if (!chance(RARELY))
        return (int32_t)ONE_OF(low, high, (low + high + 1) / 2, between(low, high));
    require(false);
    return (int32_t)ONE_OF(low - 1, high + 1, INT32_MIN, INT32_MAX);
}

ag_type draw_type(bool or_bytes) {
    int last = or_bytes ? AG_UINT8 : AG_FLOAT16;
    if (0 <= preferred_type && preferred_type <= last) return (ag_type)preferred_type;
    return chance(0.25) ? AG_FLOAT32 : (ag_type)between(AG_FLOAT32, last);
}

double activate(const ag_activation *how, double x) {
    switch (how->kind) {
    case AG_IDENTITY: return x;
    case AG_RELU: return x < 0 ? 0 : x;
    case AG_RELU6: return x < 0 ? 0 : x > 6 ? 6 : x;
    case AG_CLIP: return x < how->low ? how->low : x > how->high ? how->high : x;
    case AG_LEAKY_RELU: return x < 0 ? x * how->slope : x;
    case AG_HARDSWISH: return x * fmin(fmax(x + 3, 0), 6) / 6;
    case AG_SILU: return x / (1 + exp(-x));
    case AG_SIGMOID: return 1 / (1 + exp(-x));
    case AG_GELU: return x * erfc(-x / sqrt(2)) / 2;
    }
    return NAN;
}

// The last kind that `activate` knows, so that a new one is drawn as soon as it has a reference.
static int last_activation(void) {
    int last = 0;
    while (!isnan(activate(&(ag_activation){.kind = (ag_activation_kind)(last + 1)}, 0))) last++;
    return last;
}

ag_activation draw_activation(void) {
    ag_activation how = {chance(0.5) ? AG_IDENTITY : (ag_activation_kind)choice(last_activation()),
                         (float)between(-8, 1) / 4, (float)between(1, 8) / 4,
                         (float)between(-4, 12) / 8 + 0.01f};
    if (chance(0.05)) how.low = -INFINITY;
    if (chance(0.05)) how.high = INFINITY;
    if (how.kind == AG_CLIP && chance(0.02)) how.low = chance(0.5) ? NAN : 3;
    if (how.kind == AG_LEAKY_RELU && chance(0.02)) how.slope = NAN;
    require(how.kind != AG_CLIP || how.low <= how.high);
    require(how.kind != AG_LEAKY_RELU || isfinite(how.slope));
    return how;
}
