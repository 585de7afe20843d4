/*
 * What a codec alone costs: decompresses and compresses again every batch of a broker's log
 * segments, as kfanin would, and prints the CPU seconds of each direction as JSON.
 */
#include "protocol/records/batch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool run_batches(struct codecs *codecs, struct slice segment, bool compress,
                        struct error *error)
{
    struct cursor batches = cursor_over(segment);
    struct batch batch;
    enum batch_status status;
    while ((status = batch_read(&batches, &batch, error)) == BATCH_WHOLE) {
        struct record_reader reader;
        if (!record_reader_open(&reader, &batch, codecs, error))
            return false;
        if (compress && batch_codec(&batch) != CODEC_NONE &&
            !codec_compress(codecs, batch_codec(&batch), cursor_rest(&reader.bytes)).data)
            return error_set(error, "out of memory");
    }
    return status == BATCH_END;
}

/* Adds the time of decompressing to seconds[0], and that of both directions to seconds[1]. */
static bool run_segment(struct codecs *codecs, const char *path, double seconds[2],
                        struct error *error)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return error_set(error, "cannot open it");
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return error_set(error, "cannot map it");
    bool ok = true;
    for (int compress = 0; ok && compress < 2; compress++) {
        double start = cpu_seconds();
        ok = run_batches(codecs, (struct slice){bytes, size}, compress, error);
        seconds[compress] += cpu_seconds() - start;
    }
    munmap(bytes, size);
    return ok;
}

int main(int argc, char **argv)
{
    struct codecs *codecs = argc > 1 ? codecs_new() : NULL;
    if (!codecs) {
        fputs("Usage: codec_benchmark SEGMENT.log...\n", stderr);
        return 2;
    }
    double seconds[2] = {0};
    bool ok = true;
    for (int i = 1; ok && i < argc; i++) {
        struct error error;
        ok = run_segment(codecs, argv[i], seconds, &error);
        if (!ok)
            fprintf(stderr, "%s: %s\n", argv[i], error.text);
    }
    codecs_free(codecs);
    if (ok)
        printf("{\"decompress_seconds\": %.6f, \"seconds\": %.6f}\n", seconds[0], seconds[1]);
    return !ok;
}
