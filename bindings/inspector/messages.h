/* The messages between the host and an inspector's page. bindings/web/inspector/feed.js is the other end. Each is
 * written straight into a buffer, since building a tree of JSON would take longer than a tick. */
#pragma once

#include "formats/json_writer.h"
#include "inspector/timeline.h"
#include "server/inspect.h"

typedef struct tl_map_area {
  double low[2], high[2];
} tl_map_area;

/* The only message that a page sends, byte for byte. */
typedef struct tl_page_request {
  tl_client_id client; /* whose view to show */
  tl_id entity;        /* to explain, or 0 */
  tl_map_area area;    /* the part of the world to show */
} tl_page_request;

/* What a page has been sent, so that a status message holds only what is new to it. */
typedef struct tl_page_progress {
  uint64_t summary_count, change_count; /* of the timeline */
  uint64_t client_list_version;
  bool has_kinds;
} tl_page_progress;

/* JSON: the host's status for the charts and panels, and why a client is or is not sent an entity. */
void tl_put_page_status(tl_json_writer *out, const tl_timeline *timeline, const tl_kind_bits *bits, tl_client_id client,
                        tl_page_progress *sent);
void tl_put_page_explanation(tl_json_writer *out, tl_host *host, const tl_page_request *request);

/* Binary, for the map: the entities that one client sees, and the position of every entity in an area. */
void tl_put_page_view(tl_json_writer *out, const tl_host *host, tl_client_id client);
void tl_put_page_world(tl_json_writer *out, const tl_world *world, const tl_map_area *area);

/* A number with at most nine decimals and no exponent, or 0 if it is not finite. This is several times faster than
 * tl_json_put_number, which matters when a page opens and is sent the whole timeline within one tick. */
void tl_put_fixed_point(tl_json_writer *out, const char *before, double number);
