/* /metrics, in Prometheus's text format. docs/metrics.md lists every metric. */
#pragma once

#include "proxy/admin/survey.h"

void metrics_write(const struct survey *survey, struct buffer *out);
