/* Tells loss that the sender causes, at a policer or a shallow queue, from loss that a radio link has at any load.
 *
 * Loss that goes on raises a suspicion, and the sender then tries a little less than what was getting through. If the
 * loss stops it was a policer. If not, that much loss is expected of the link for a while. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TL_TRIAL_PACKETS = 12, TL_TRIAL_SECONDS_MAX = 3 };

typedef struct tl_losses {
  uint32_t packets, lost, runs;
} tl_losses;

typedef struct tl_policer {
  float excess;     /* packets lost beyond what is expected */
  float expected;   /* a share of the packets */
  float mean_bytes; /* of a packet */
  uint32_t run;     /* of lost packets, so far */
  double passed_at; /* when the last packet to get through was sent */
  double since, last;
  uint64_t delivered; /* bytes, of those sent between these times */
  bool is_trying;
  tl_losses before, in_trial;
} tl_policer;

/* Takes each packet's fate in order, and returns whether the loss calls for a trial. */
bool tl_policer_follow(tl_policer *policer, double sent_at, uint32_t bytes, bool was_lost);

/* What gets through, in bytes a second; and how long a trial at that rate must be. */
float tl_policer_rate(const tl_policer *policer);
float tl_policer_trial_seconds(const tl_policer *policer);

/* Takes the fate of a packet that was sent in the trial. */
void tl_policer_try(tl_policer *policer, bool was_lost);

/* Ends the trial, and returns whether it found a policer. */
bool tl_policer_judge(tl_policer *policer);

/* Forgets the loss so far, which has another cause. */
void tl_policer_restart(tl_policer *policer);
