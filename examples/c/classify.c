// Classifies a photo with the ResNet-18 that examples/classify.py saves:
//
//     classify build/resnet18.agm build/motorcycle.png
//
// stb_image (Debian's libstb-dev) decodes the photo. Valid as C and as C++.
#include <armgemm_model.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(EXIT_FAILURE);
}

static void check(ag_status status) {
    if (status != AG_OK) fail("armgemm", ag_error_message());
}

// The model's "labels" have a line for each class. Returns the start of one.
static const char *find_label(const ag_model_info *info, int index) {
    const char *line = "";
    for (int i = 0; i < info->metadata_count; i++) {
        if (strcmp(info->metadata[i].key, "labels") == 0) line = info->metadata[i].value;
    }
    for (; index > 0 && *line; line++) {
        if (*line == '\n') index--;
    }
    return line;
}

static void print_best_class(const ag_model_info *info, const ag_tensor *output) {
    const float *logits = (const float *)output->data;
    const int64_t classes = ag_tensor_bytes(output) / (int64_t)sizeof *logits;
    int best = 0;
    for (int i = 1; i < classes; i++) {
        if (logits[i] > logits[best]) best = i;
    }
    float total = 0;  // of the odds, with the best class's as 1
    for (int i = 0; i < classes; i++) total += expf(logits[i] - logits[best]);
    const char *label = find_label(info, best);
    printf("%5.1f%%  %.*s (class %d)\n", 100 / total, (int)strcspn(label, "\n"), label, best);
}

int main(int argc, char **argv) {
    if (argc != 3) fail("usage", "classify MODEL.agm PHOTO");
    ag_model *model;
    ag_session *session;
    check(ag_model_load(argv[1], &model));
    check(ag_session_create(model, &session));
    const ag_model_info *info = ag_model_get_info(model);
    if (info->input_count != 1 || info->output_count != 1 || info->outputs[0].type != AG_FLOAT32) {
        fail(argv[1], "it must have one input, and one float32 output");
    }

    int width, height;
    unsigned char *pixels = stbi_load(argv[2], &width, &height, NULL, 3);
    if (!pixels) fail(argv[2], stbi_failure_reason());

    // The model was saved with frame options, so it crops, resizes and normalizes the pixels.
    const int64_t shape[] = {height, width, 3};
    ag_tensor photo, logits;
    check(ag_tensor_init(&photo, pixels, AG_UINT8, 3, shape));
    check(ag_session_run(session, &photo, &logits));
    print_best_class(info, &logits);

    stbi_image_free(pixels);
    ag_session_destroy(session);
    ag_model_destroy(model);
    return EXIT_SUCCESS;
}
