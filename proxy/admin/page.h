/* The status page: page.html, which the build turns into these bytes. */
#pragma once

#include "protocol/base/slice.h"

extern const struct slice status_page;
