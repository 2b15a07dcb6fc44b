/* Tells loss that the sender causes, at a traffic policer or a shallow queue, from loss that a radio link has at any
 * load.
 *
 * Sustained loss starts a trial, in which the sender sends a little less than what was getting through. If the loss
 * stops, there is a policer. If not, that much loss is expected of the link for a while. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TL_TRIAL_PACKETS = 12, TL_TRIAL_SECONDS_MAX = 3 };

typedef struct tl_losses {
  uint32_t packets, lost, runs;
} tl_losses;

typedef struct tl_policer {
  float excess;             /* packets lost beyond what is expected */
  float expected;           /* the share of packets that the link loses at any load */
  float mean_bytes;         /* of a packet */
  uint32_t run;             /* packets lost in a row, so far */
  double last_delivered_at; /* when the last packet to get through was sent */
  double since, last;
  uint64_t delivered; /* bytes, of the packets sent from `since` to `last` */
  bool is_trying;
  tl_losses before, in_trial;
} tl_policer;

/* Call for each packet that got through, whether or not its loss would be followed. */
static inline void tl_policer_note_delivery(tl_policer *policer, double sent_at) {
  policer->last_delivered_at = sent_at;
}

/* Seconds between sending the last packet that got through and `sent_at`. A long gap is an outage. */
static inline double tl_policer_gap(const tl_policer *policer, double sent_at) {
  return sent_at - policer->last_delivered_at;
}

/* Call for each packet in order, outside a trial. Returns whether the loss calls for a trial. */
bool tl_policer_follow(tl_policer *policer, double sent_at, uint32_t bytes, bool was_lost);

/* What gets through, in bytes a second. */
float tl_policer_rate(const tl_policer *policer);

/* How long a trial at that rate must last. */
float tl_policer_trial_seconds(const tl_policer *policer);

/* Call for each packet that was sent in the trial. */
void tl_policer_try(tl_policer *policer, bool was_lost);

/* Ends the trial, and returns whether it found a policer. */
bool tl_policer_judge(tl_policer *policer);

/* Forgets the loss so far, which has another cause. */
void tl_policer_restart(tl_policer *policer);
