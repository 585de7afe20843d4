/*
 * A directory of segments, each named after the position at which it starts. A position counts
 * bytes, and a segment is a row of frames: a 32-bit size, then a block. Each frame is synced before
 * the next is written, so only the very last can be torn, and nothing under it was ever served.
 * A clean stop adds an empty block, which the next start takes off again.
 */
#include "proxy/layout/ledger/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define SEGMENT_SUFFIX ".cuts"

enum {
    FRAME_HEADER_BYTES = 4,
    FRAME_MAX_BYTES = FRAME_HEADER_BYTES + BLOCK_MAX_BYTES,
    POSITION_DIGITS = 19,
};

struct file_store {
    struct store store;
    struct log *log;
    char *path, *name;
    int directory; /* locked */
    int last;      /* the last segment, or -1 while closed */
    struct arena arena;
    struct {
        int64_t *items;
        size_t count;
    } segments; /* their starts, rising */
    int64_t end;
    /* The last block has BLOCK_VERSION. If not, a closing block would lock an older release out. */
    bool is_own_version;
};

static bool failed_to(struct error *error, const char *verb)
{
    return error_set(error, "can't %s: %s", verb, strerror(errno));
}

struct segment_name {
    char text[POSITION_DIGITS + sizeof SEGMENT_SUFFIX + 1];
};

static struct segment_name name_of(int64_t start)
{
    struct segment_name name;
    snprintf(name.text, sizeof name.text, "%0*" PRId64 SEGMENT_SUFFIX, POSITION_DIGITS, start);
    return name;
}

static bool is_unlinked(int file)
{
    struct stat status;
    return file < 0 || (fstat(file, &status) == 0 && status.st_nlink == 0);
}

static void close_file(int *file)
{
    if (*file >= 0)
        close(*file);
    *file = -1;
}

static bool make_directories(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755); /* if that matters and fails, so does the last one */
        *slash = '/';
    }
    return mkdir(path, 0755) == 0 || errno == EEXIST;
}

static bool lock_directory(struct file_store *files, struct error *error)
{
    close_file(&files->directory);
    if (!make_directories(files->path))
        return failed_to(error, "create the directory");
    int directory = open(files->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return failed_to(error, "open the directory");
    if (faccessat(directory, ".", W_OK, AT_EACCESS) != 0)
        failed_to(error, "write in the directory");
    else if (flock(directory, LOCK_EX | LOCK_NB) == 0)
        files->directory = directory;
    else if (errno == EWOULDBLOCK)
        error_set(error, "another process has locked it; replicas must share a `ledger.topic`");
    else
        failed_to(error, "lock the directory");
    if (files->directory < 0)
        close(directory);
    return files->directory >= 0;
}

static bool note_segment(struct file_store *files, int64_t start, struct error *error)
{
    int64_t *segment = ARENA_PUSH(&files->arena, files->segments);
    if (!segment)
        return error_set(error, "out of memory");
    *segment = start;
    return true;
}

static bool list_segments(struct file_store *files, struct error *error)
{
    arena_deinit(&files->arena);
    memset(&files->segments, 0, sizeof files->segments);
    struct dirent **entries;
    int count = scandirat(files->directory, ".", &entries, NULL, alphasort);
    if (count < 0)
        return failed_to(error, "list the directory");
    bool ok = true;
    for (int i = 0; i < count; i++) {
        int64_t start = strtoll(entries[i]->d_name, NULL, 10);
        if (start >= 0 && start < NUMBER_MAX && !strcmp(entries[i]->d_name, name_of(start).text))
            ok = ok && note_segment(files, start, error);
        free(entries[i]);
    }
    free((void *)entries);
    return ok;
}

static bool start_segment(struct file_store *files, struct error *error)
{
    int file = openat(files->directory, name_of(files->end).text,
                      O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    bool ok = (file >= 0 && fsync(files->directory) == 0) || failed_to(error, "create a segment");
    if (!ok || !note_segment(files, files->end, error)) {
        close_file(&file);
        return false;
    }
    close_file(&files->last);
    files->last = file;
    return true;
}

/* Null on failure. Shorter than `size` at the file's end. */
static struct slice read_at(int file, int64_t at, size_t size, struct arena *arena)
{
    uint8_t *bytes = arena_alloc(arena, size + 1, 1);
    ssize_t got = bytes ? pread(file, bytes, size, at) : -1;
    return got < 0 ? SLICE_NULL : (struct slice){bytes, (size_t)got};
}

/* Null, with the cursor unmoved, unless a whole frame is there. */
static struct slice frame_read(struct cursor *frames)
{
    struct cursor frame = *frames;
    uint32_t size = (uint32_t)cursor_int32(&frame);
    struct slice block = cursor_take(&frame, size);
    if (frame.failed || size > BLOCK_MAX_BYTES)
        return SLICE_NULL;
    *frames = frame;
    return block;
}

static bool starts_intact(struct cursor frames)
{
    return block_intact(frame_read(&frames));
}

/*
 * A crash looks just like a copy that lacks the last writes. The notes at the brokers tell them
 * apart, but not for the last moment before a crash, so only the operator can know.
 */
static void note_last_block(struct file_store *files, struct slice block)
{
    files->is_own_version = block.size && block.data[0] == BLOCK_VERSION;
    if (files->is_own_version && block.size == BLOCK_HEADER_BYTES)
        files->end -= FRAME_HEADER_BYTES + BLOCK_HEADER_BYTES;
    else if (files->is_own_version)
        log_warning(files->log,
                    "%s was not closed. That is harmless after a crash, but delete it if it is a "
                    "backup or its disk may have lost writes",
                    files->name);
}

/* A bad frame is a torn write only if no good one comes after it. */
static bool find_end(struct file_store *files, int64_t start, struct slice bytes,
                     struct error *error)
{
    struct cursor frames = cursor_over(bytes);
    struct slice last_block = SLICE_NULL;
    while (starts_intact(frames))
        last_block = frame_read(&frames);
    size_t torn = cursor_left(&frames);
    files->end = start + (int64_t)(bytes.size - torn);
    for (; cursor_left(&frames) > 0; cursor_take(&frames, 1))
        if (torn > FRAME_MAX_BYTES || starts_intact(frames))
            return error_set(error, "%s is damaged at byte %" PRId64 DAMAGE_ADVICE,
                             name_of(start).text, files->end - start);
    if (torn > 0)
        log_warning(files->log, "%s: dropped %zu bytes of a write that never finished", files->name,
                    torn);
    note_last_block(files, last_block);
    /* A killed process may have left its last frame unsynced, and we are about to serve it. */
    if (ftruncate(files->last, files->end - start) != 0 || fdatasync(files->last) != 0)
        return failed_to(error, "sync the last segment");
    return true;
}

static bool recover(struct file_store *files, struct error *error)
{
    int64_t start = files->segments.items[files->segments.count - 1];
    files->last = openat(files->directory, name_of(start).text, O_RDWR | O_CLOEXEC);
    struct stat status;
    if (files->last < 0 || fstat(files->last, &status) != 0)
        return failed_to(error, "open the last segment");
    struct arena arena = {0};
    size_t size = (size_t)MIN(status.st_size, FILE_SEGMENT_BYTES + 3 * FRAME_MAX_BYTES);
    struct slice bytes = read_at(files->last, 0, size, &arena);
    bool ok = bytes.data && bytes.size == size ? find_end(files, start, bytes, error)
                                               : failed_to(error, "read the last segment");
    arena_deinit(&arena);
    return ok;
}

static bool open_files(struct store *store, struct task *task, struct store_span *span,
                       struct error *error)
{
    (void)task;
    struct file_store *files = (struct file_store *)store;
    close_file(&files->last);
    files->end = 0;
    files->is_own_version = false;
    if ((is_unlinked(files->directory) && !lock_directory(files, error)) ||
        !list_segments(files, error) ||
        !(files->segments.count > 0 ? recover(files, error) : start_segment(files, error))) {
        close_file(&files->last);
        return false;
    }
    *span = (struct store_span){0, files->segments.items[0], files->end};
    return true;
}

static bool split_frames(struct slice bytes, struct store_read *read, struct error *error)
{
    struct cursor frames = cursor_over(bytes);
    for (struct slice block; (block = frame_read(&frames)).data;) {
        struct stored_block *stored = ARENA_PUSH(read->arena, read->blocks);
        if (!stored)
            return error_set(error, "out of memory");
        size_t size = FRAME_HEADER_BYTES + block.size;
        *stored = (struct stored_block){read->next_position, read->next_position + (int64_t)size,
                                        size, block};
        read->next_position = stored->next_position;
    }
    return true;
}

static bool read_segment(struct file_store *files, size_t index, int file, struct store_read *read,
                         struct error *error)
{
    int64_t start = files->segments.items[index];
    int64_t end = index + 1 < files->segments.count ? files->segments.items[index + 1] : files->end;
    const int64_t sizes[] = {2 * (int64_t)BLOCK_FULL_BYTES, FRAME_MAX_BYTES};
    for (size_t i = 0; i < COUNT_OF(sizes) && read->blocks.count == 0; i++) {
        size_t size = (size_t)MIN(sizes[i], end - read->position);
        struct slice bytes = read_at(file, read->position - start, size, read->arena);
        if (!bytes.data)
            return failed_to(error, "read a segment");
        if (!split_frames(bytes, read, error))
            return false;
    }
    return read->blocks.count > 0 ||
           error_set(error, "%s is damaged or cut short at byte %" PRId64 DAMAGE_ADVICE,
                     name_of(start).text, read->position - start);
}

static enum store_status read_files(struct store *store, struct task *task, struct store_read *read,
                                    struct error *error)
{
    struct file_store *files = (struct file_store *)store;
    read->next_position = read->position;
    if (read->follows && read->position == files->end)
        task_wait(task, NO_DEADLINE);
    if (files->last < 0 || read->position < files->segments.items[0] || read->position > files->end)
        return STORE_GONE;
    if (read->position == files->end)
        return STORE_OK;

    size_t index = files->segments.count - 1;
    if (read->position >= files->segments.items[index])
        return read_segment(files, index, files->last, read, error) ? STORE_OK : STORE_FAILED;
    while (files->segments.items[index] > read->position)
        index--;
    int file =
        openat(files->directory, name_of(files->segments.items[index]).text, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return STORE_GONE;
    bool ok = file >= 0 ? read_segment(files, index, file, read, error)
                        : failed_to(error, "open a segment");
    close_file(&file);
    return ok ? STORE_OK : STORE_FAILED;
}

static bool write_frame(int file, int64_t at, struct slice block)
{
    uint8_t header[FRAME_HEADER_BYTES];
    store_int32(header, (int32_t)block.size);
    struct iovec parts[] = {{header, sizeof header}, {(void *)block.data, block.size}};
    errno = ENOSPC; /* which is what a short write means */
    return pwritev(file, parts, COUNT_OF(parts), at) == (ssize_t)(sizeof header + block.size) &&
           fdatasync(file) == 0;
}

/* What a failed write leaves is written over by the next, or else found torn at the next start. */
static enum store_status append_file(struct store *store, struct task *task, struct slice block,
                                     int64_t *end, struct error *error)
{
    (void)task;
    struct file_store *files = (struct file_store *)store;
    if (is_unlinked(files->last)) {
        close_file(&files->last);
        return STORE_GONE;
    }
    int64_t at = files->end - files->segments.items[files->segments.count - 1];
    if (at >= FILE_SEGMENT_BYTES) {
        if (!start_segment(files, error))
            return STORE_FAILED;
        at = 0;
    }
    if (!write_frame(files->last, at, block)) {
        failed_to(error, "write");
        return STORE_FAILED;
    }
    *end = files->end += (int64_t)(FRAME_HEADER_BYTES + block.size);
    files->is_own_version = true;
    return STORE_OK;
}

/* Oldest first, and each synced, so that a crash leaves no hole. */
static bool trim_files(struct store *store, struct task *task, int64_t position,
                       struct error *error)
{
    (void)task;
    struct file_store *files = (struct file_store *)store;
    int64_t *starts = files->segments.items;
    while (files->segments.count > 1 && starts[1] <= position) {
        if ((unlinkat(files->directory, name_of(starts[0]).text, 0) != 0 && errno != ENOENT) ||
            fsync(files->directory) != 0)
            return failed_to(error, "remove a segment");
        memmove(starts, starts + 1, --files->segments.count * sizeof *starts);
    }
    return true;
}

/* If this fails, the next start only warns. */
static void write_closing_block(const struct file_store *files)
{
    struct buffer block = {0};
    block_begin(&block);
    block_end(&block);
    if (!block.failed)
        write_frame(files->last, files->end - files->segments.items[files->segments.count - 1],
                    buffer_slice(&block));
    buffer_deinit(&block);
}

static void free_files(struct store *store)
{
    struct file_store *files = (struct file_store *)store;
    if (files->last >= 0 && files->is_own_version)
        write_closing_block(files);
    close_file(&files->last);
    close_file(&files->directory);
    arena_deinit(&files->arena);
    free(files->path);
    free(files->name);
    free(files);
}

struct store *file_store_new(const char *directory, struct log *log, struct error *error)
{
    struct file_store *files = calloc(1, sizeof *files);
    if (!files || asprintf(&files->name, "ledger directory %s", directory) < 0) {
        free(files);
        error_set(error, "out of memory");
        return NULL;
    }
    files->store = (struct store){files->name, false,      open_files, read_files,
                                  append_file, trim_files, free_files};
    files->log = log;
    files->directory = files->last = -1;
    files->path = strdup(directory);
    if (files->path ? lock_directory(files, error) : error_set(error, "out of memory"))
        return &files->store;
    error_wrap(error, "%s", files->name);
    free_files(&files->store);
    return NULL;
}
