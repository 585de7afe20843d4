#include "proxy/runtime/fiber.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The sanitizers must be told of every change of stack. */
#ifdef __has_feature
#define WITH_ASAN __has_feature(address_sanitizer)
#define WITH_TSAN __has_feature(thread_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define WITH_ASAN 1
#elif defined(__SANITIZE_THREAD__)
#define WITH_TSAN 1
#endif
#if WITH_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

enum {
    GUARD_BYTES = 64 * 1024
};

/* One end of a switch: the fiber, or whoever resumed it. */
struct side {
    ucontext_t context;
    const void *stack;
    size_t stack_bytes;
    void *tsan_fiber;
};

struct fiber {
    struct side inside, outside;
    uint8_t *mapping;
    size_t mapping_bytes;
    void (*main)(void *);
    void *argument;
    bool ended;
};

static void announce_arrival(void *fake_stack, struct side *from)
{
#if WITH_ASAN
    __sanitizer_finish_switch_fiber(fake_stack, &from->stack, &from->stack_bytes);
#endif
    (void)fake_stack, (void)from;
}

static void switch_sides(struct side *from, struct side *to, bool for_good)
{
    void *fake_stack = NULL;
#if WITH_ASAN
    __sanitizer_start_switch_fiber(for_good ? NULL : &fake_stack, to->stack, to->stack_bytes);
#elif WITH_TSAN
    from->tsan_fiber = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->tsan_fiber, 0);
#endif
    (void)for_good;
    swapcontext(&from->context, &to->context);
    announce_arrival(fake_stack, to);
}

/* makecontext passes only ints, so the pointer comes in halves. */
static void enter(unsigned high, unsigned low)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct fiber *fiber = (struct fiber *)(uintptr_t)((uint64_t)high << 32 | low);
    announce_arrival(NULL, &fiber->outside);
    fiber->main(fiber->argument);
    fiber->ended = true;
    switch_sides(&fiber->inside, &fiber->outside, true);
}

static void prepare_context(struct fiber *fiber)
{
    struct side *inside = &fiber->inside;
    getcontext(&inside->context);
    inside->stack = inside->context.uc_stack.ss_sp = fiber->mapping + GUARD_BYTES;
    inside->stack_bytes = inside->context.uc_stack.ss_size = fiber->mapping_bytes - GUARD_BYTES;
    uint64_t address = (uintptr_t)fiber;
    makecontext(&inside->context, (void (*)(void))enter, 2, (unsigned)(address >> 32),
                (unsigned)address);
#if WITH_TSAN
    inside->tsan_fiber = __tsan_create_fiber(0);
#endif
}

struct fiber *fiber_new(size_t stack_bytes, void (*main)(void *), void *argument)
{
    struct fiber *fiber = calloc(1, sizeof *fiber);
    if (!fiber)
        return NULL;
    fiber->main = main;
    fiber->argument = argument;
    fiber->mapping_bytes = GUARD_BYTES + stack_bytes;
    fiber->mapping = mmap(NULL, fiber->mapping_bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (fiber->mapping == MAP_FAILED) {
        free(fiber);
        return NULL;
    }
    prepare_context(fiber);
    if (mprotect(fiber->mapping, GUARD_BYTES, PROT_NONE) != 0) {
        fiber_free(fiber);
        return NULL;
    }
    return fiber;
}

void fiber_free(struct fiber *fiber)
{
    if (!fiber)
        return;
#if WITH_ASAN
    /* The last frames never returned, so their red zones would outlive the mapping. */
    __asan_unpoison_memory_region(fiber->mapping, fiber->mapping_bytes);
#elif WITH_TSAN
    __tsan_destroy_fiber(fiber->inside.tsan_fiber);
#endif
    munmap(fiber->mapping, fiber->mapping_bytes);
    free(fiber);
}

bool fiber_resume(struct fiber *fiber)
{
    switch_sides(&fiber->outside, &fiber->inside, false);
    return !fiber->ended;
}

void fiber_suspend(struct fiber *fiber)
{
    switch_sides(&fiber->inside, &fiber->outside, false);
}
