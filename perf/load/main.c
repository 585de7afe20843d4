#include "perf/load/load.h"
#include "protocol/base/cursor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "Usage: load_generator fill|replay|live -f SAMPLES -n RECORDS -s SOURCE... [OPTION...]\n"
    "  fill     writes the records\n"
    "  replay   reads them from the start, and prints how long that took\n"
    "  live     writes them on a schedule while it reads, and prints their latency\n"
    "  -t TOPIC        one to read\n"
    "  -P, -C NAME=V   a setting of the producer, of the consumers\n"
    "  -u              expect the union's records, not the sources'\n"
    "  -k              expect its keys' fields to be optional\n"
    "  -v PORT         read through this TCP relay\n"
    "  -r RATE         records a second, for live\n"
    "  -g COUNT        consumers that each read everything, for replay";

/* Connections are made and caches filled meanwhile, so these records' latency is left out. */
static const double settling_share = 0.15;

static struct slice read_field(struct cursor *cursor)
{
    int32_t size = cursor_int32(cursor);
    return size < 0 ? SLICE_NULL : cursor_take(cursor, (size_t)size);
}

/* The file holds a count, then each sample's four fields, each after its 32-bit size. */
static void load_samples(struct load *load, const char *path)
{
    int fd = open(path, O_RDONLY);
    size_t size = fd < 0 ? 0 : (size_t)lseek(fd, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (bytes == MAP_FAILED)
        load_fail("cannot read %s", path);
    close(fd);
    struct cursor cursor = cursor_over((struct slice){bytes, size});
    load->samples.count = (uint32_t)cursor_int32(&cursor);
    free(load->samples.items); /* the last -f counts */
    load->samples.items = load_allocate(load->samples.count, sizeof(struct sample));
    FOR_EACH(sample, load->samples) {
        sample->key_framing = read_field(&cursor);
        sample->value = read_field(&cursor);
        sample->label = read_field(&cursor);
        sample->body = read_field(&cursor);
        if (sample->key_framing.size != FRAMING_BYTES)
            cursor_fail(&cursor);
    }
    if (!cursor_finished(&cursor))
        load_fail("%s is not a file of samples", path);
}

static void add_text(struct texts *texts, char *text)
{
    if (texts->count == LIST_MAX)
        load_fail("an option may be given at most %d times", LIST_MAX);
    texts->items[texts->count++] = text;
}

static void take_option(struct load *load, int option)
{
    switch (option) {
    case 's':
    case 't':
        add_text(option == 's' ? &load->writer.topics : &load->reader.topics, optarg);
        break;
    case 'P':
    case 'C':
        add_text(option == 'P' ? &load->writer.settings : &load->reader.settings, optarg);
        break;
    case 'k':
        load->has_optional_key = true;
        break;
    case 'f':
        load_samples(load, optarg);
        break;
    case 'n':
        load->record_count = strtoll(optarg, NULL, 10);
        break;
    case 'r':
        load->rate = strtoll(optarg, NULL, 10);
        break;
    case 'g':
        load->reader_count = strtoll(optarg, NULL, 10);
        break;
    case 'v':
        load->reader.relay_port = (int)strtol(optarg, NULL, 10);
        break;
    case 'u':
        load->is_union = true;
        break;
    default:
        load_fail("%s", usage);
    }
}

static void replay(const struct load *load)
{
    struct reader *readers[LIST_MAX];
    for (int64_t i = 0; i < load->reader_count; i++)
        readers[i] = reader_new(load);
    clock_t cpu_before = clock();
    for (int64_t i = 0; i < load->reader_count; i++)
        reader_start(readers[i]);
    struct reading all = {.first_ns = INT64_MAX};
    for (int64_t i = 0; i < load->reader_count; i++) {
        struct reading one = reader_finish(readers[i]);
        all.records += one.records;
        all.first_ns = MIN(all.first_ns, one.first_ns);
        all.last_ns = MAX(all.last_ns, one.last_ns);
    }
    printf("{\"records\": %" PRId64 ", \"seconds\": %.6f, \"cpu_seconds\": %.6f}\n", all.records,
           (double)(all.last_ns - all.first_ns) / 1e9,
           (double)(clock() - cpu_before) / CLOCKS_PER_SEC);
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* Latency runs from when a record was due, so a stall counts for every record that it delays. */
static void live(const struct load *load)
{
    struct reader *reader = reader_new(load);
    reader_start(reader);
    int64_t start_ns = load_write(load);
    struct reading reading = reader_finish(reader);
    int64_t *latencies_ns = reading.arrivals_ns;
    size_t count = 0;
    for (int64_t n = (int64_t)((double)load->record_count * settling_share); n < load->record_count;
         n++) {
        if (reading.arrivals_ns[n])
            latencies_ns[count++] = reading.arrivals_ns[n] - start_ns - n * 1000000000 / load->rate;
    }
    qsort(latencies_ns, count, sizeof *latencies_ns, compare_times);
    size_t median = count / 2, p99 = count * 99 / 100;
    printf("{\"records\": %" PRId64 ", \"median_ms\": %.4f, \"p99_ms\": %.4f}\n", reading.records,
           (double)latencies_ns[median] / 1e6, (double)latencies_ns[p99] / 1e6);
    free(reading.arrivals_ns);
}

int main(int argc, char **argv)
{
    struct load load = {.reader_count = 1};
    for (int option; (option = getopt(argc, argv, "ks:t:P:C:f:n:r:g:v:u")) != -1;)
        take_option(&load, option);
    if (optind != argc - 1 || !load.samples.count || !load.writer.topics.count ||
        load.record_count < 1 || load.reader_count < 1 || load.reader_count > LIST_MAX)
        load_fail("%s", usage);

    const char *mode = argv[optind];
    if (strcmp(mode, "fill") == 0) {
        load_write(&load);
        printf("{\"records\": %" PRId64 "}\n", load.record_count);
    } else if (strcmp(mode, "replay") == 0 && !load.rate) {
        replay(&load);
    } else if (strcmp(mode, "live") == 0 && load.rate > 0) {
        live(&load);
    } else {
        load_fail("%s", usage);
    }
    free(load.samples.items);
    return 0;
}
