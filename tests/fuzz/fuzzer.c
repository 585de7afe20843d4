/* libFuzzer's way into the target that KFANIN_FUZZ names. scripts/fuzz runs it. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target = fuzz_targets;
    while (target->name && !slice_is(slice_of(getenv("KFANIN_FUZZ")), target->name))
        target++;
    assert(target->name && "KFANIN_FUZZ must name a target");
    fuzz_run(target, (struct slice){data, size});
    return 0;
}
