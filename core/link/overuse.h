/* Detects that a sender is overusing its link, from the delay of its packets and from their loss. congestion.h acts on
 * it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* ---- Delay ----
 *
 * Tells a queue that is filling from jitter and from a longer route, by how long packets take to reach the client.
 *
 * The client reports the sum of the times at which its packets arrived. That gives their mean transit time, less a
 * constant, whatever happens on the way back. Transit times are averaged over intervals that are long enough for the
 * link's jitter. A longer route raises that level once, and a filling queue again and again. Times are in seconds. */

/* More rises than a change of route can explain. */
enum { TL_RISES_MAX = 3 };

/* The mean send time and transit time of the packets that arrived between two reports. */
typedef struct tl_transit {
  double sent_at;
  float seconds;
  uint32_t count;
} tl_transit;

typedef struct tl_delay {
  double origin;   /* when the first packet to arrive was sent */
  double sent_sum; /* of the unreported send times, from `origin` */
  uint32_t unreported, packets;
  uint16_t last_report;
  float last, last_change;
  double last_sent_at;
  float jitter;  /* of one packet, about its standard deviation */
  float spacing; /* the mean time between packets */

  double began; /* when the current interval began */
  float sum;
  uint32_t count;
  float level, margin; /* the last interval's mean transit time; and how large a change cannot be chance */

  float base;                 /* the level with no queue */
  float recent, recent_count; /* a moving mean of the transit time, and how many packets it covers */
  float risen[TL_RISES_MAX];  /* the level after each rise that still stands */
  uint32_t rises;
  double rose_at;
} tl_delay;

/* Call for each packet that arrived, in order. */
void tl_delay_count(tl_delay *delay, double sent_at);

/* Takes the client's report as of the last packet counted. Returns whether it gave a transit. */
bool tl_delay_take_report(tl_delay *delay, uint16_t arrival_sum_ms, tl_transit *transit);

/* Adds a transit to the current interval. Returns whether that ended the interval, and so gave a new `level`. */
bool tl_delay_follow(tl_delay *delay, const tl_transit *transit);

/* Starts the recent mean afresh. */
static inline void tl_delay_forget(tl_delay *delay) { delay->recent_count = 0, delay->count = 0; }

/* Makes the last level the base, as for a new route. */
void tl_delay_rebase(tl_delay *delay);

/* How long packets must be watched to show a change of this size for certain. */
float tl_delay_time_to_see(const tl_delay *delay, float change);

static inline double tl_transit_arrived_at(const tl_transit *transit) { return transit->sent_at + transit->seconds; }

/* ---- Loss ----
 *
 * Tells loss that the sender causes, at a traffic policer or a shallow queue, from loss that a radio link has at any
 * load.
 *
 * Sustained loss starts a trial, in which the sender sends a little less than what was getting through. If the loss
 * stops, there is a policer. If not, that much loss is expected of the link for a while. */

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
  float policed_loss; /* the share that was being lost when a policer was last found */
  tl_losses before, in_trial, since_found;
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

/* Random loss stops by chance in about one trial of ten. So once a policer is found, call this for each packet that was
 * sent within its rate, before tl_policer_follow. Returns whether the loss has gone on, and so there is no policer. */
bool tl_policer_refute(tl_policer *policer, bool was_lost);

/* Forgets the loss so far, which has another cause. */
void tl_policer_restart(tl_policer *policer);
