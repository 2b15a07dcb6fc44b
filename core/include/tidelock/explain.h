/* Explains why a client sees an entity or not, and how the entity is being sent to it. */
#ifndef TIDELOCK_EXPLAIN_H
#define TIDELOCK_EXPLAIN_H

#include "tidelock/host.h"

/* docs/tuning.md lists the causes and statuses. A line is "file:number", or NULL where the policy had no say. */
typedef struct tl_explanation {
  bool visible;
  const char *cause, *cause_line; /* what shows or hides it */
  double distance;                /* to the client's nearest viewpoint; negative if there is none */
  const char *text;               /* all of this, in sentences */

  /* If it is visible: */
  const char *tier, *tier_line;
  const char *status;      /* "sent" on the last tick, or why not */
  double last_sent;        /* seconds ago; negative if never */
  double bytes_per_second; /* of its keyframes, over the last few seconds */
  bool predicted;          /* the client is told to predict it */

  /* How often the client has corrected each field of the entity's kind, as it last reported. Each is an integer. */
  const tl_field_value *corrections;
  size_t correction_count;
} tl_explanation;

/* As of the last tick. The explanation lasts until the next call on the host. */
TL_API tl_status tl_host_explain(tl_host *host, tl_id id, tl_client_id client, const tl_explanation **explanation,
                                 tl_error *error);

#endif
