/* Writes the host's statistics in Prometheus's text format, for the inspector's /metrics. */
#pragma once

#include "inspector/messages.h"

void tl_put_metrics(tl_json_writer *out, const tl_timeline *timeline);
