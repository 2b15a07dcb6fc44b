/* Writes a host's history to a file, and plays such a file into another host. A recording's ticks count from 1. */
#ifndef TIDELOCK_RECORDING_H
#define TIDELOCK_RECORDING_H

#include "tidelock/host.h"

typedef struct tl_recording tl_recording;

typedef enum tl_recording_ending { TL_RECORDING_WHOLE, TL_RECORDING_CUT, TL_RECORDING_DAMAGED } tl_recording_ending;

/* A gap is damage in the middle of a file, or ticks that were left out because the disk was slow. Playback goes on
 * after it. */
typedef struct tl_recording_gap {
  uint64_t offset;       /* in the file */
  uint64_t first, ticks; /* the first tick that is lost, and how many; there may be none */
  bool is_estimate;      /* `ticks`, and so every later tick's number, is a guess; only in files of release 1.0 */
  bool lacks_policy;     /* a policy is lost, so one that hides every entity stands in until the next */
} tl_recording_gap;

/* Describes a recording, and lasts as long as that is open. `ticks` and the counts of entities cover only the part that
 * can be played. */
typedef struct tl_recording_info {
  uint32_t version; /* of the format */
  tl_recording_ending ending;
  const char *problem;                       /* where it is cut or damaged, or NULL */
  const tl_schema *schema, *inputs, *events; /* for tl_host_options; NULL where it has none */
  double tick_rate;
  uint64_t ticks, bytes, spawns, most_entities;
  const tl_recording_gap *gaps; /* in order; with any, `ending` is damaged */
  size_t gap_count;
  uint64_t lost_ticks; /* in all the gaps */
} tl_recording_info;

typedef struct tl_policy_file {
  const char *name; /* within the policy's folder */
  const char *source;
  size_t size;
} tl_policy_file;

typedef enum tl_note_type {
  TL_NOTE_JOIN,
  TL_NOTE_LEAVE,
  TL_NOTE_AVATAR,
  TL_NOTE_INPUT,
  TL_NOTE_EVENT, /* from a client */
  TL_NOTE_SEND,  /* an event from the host */
  TL_NOTE_POLICY
} tl_note_type;

/* A note is something recorded other than a change to an entity. It lasts only until the callback returns. */
typedef struct tl_note {
  tl_note_type type;
  uint64_t tick;
  tl_client_id client; /* in a send, 0 is all */
  tl_id entity;        /* the avatar, or what a send is about */
  const char *identity, *role;
  const tl_state *message;
  bool unreliable;
  uint64_t version;            /* of a policy */
  const tl_policy_file *files; /* the policy, then what it requires; none if the host had no policy */
  size_t file_count;
} tl_note;

/* Records from the next tick on, to a file that must not exist. Another thread writes it. A write that fails is logged,
 * and ends only the recording. Ticks are left out, with a warning, while the disk is too far behind. */
TL_API tl_status tl_host_record(tl_host *host, const char *path, tl_error *error);

/* Ends the recording, if there is one, as tl_host_destroy does. It waits for the disk, and fails if any write
 * did or any tick was left out. */
TL_API tl_status tl_host_stop_recording(tl_host *host, tl_error *error);

/* A file that is cut short or damaged opens with what can be played: see `ending` and `gaps`. */
TL_API tl_status tl_recording_open(const char *path, tl_recording **recording, tl_error *error);
TL_API void tl_recording_close(tl_recording *recording);
TL_API const tl_recording_info *tl_recording_about(const tl_recording *recording);

/* Visits every note in order, until `visit` returns false. `visit` must make no call on the recording. */
TL_API tl_status tl_recording_scan(tl_recording *recording, bool (*visit)(void *context, const tl_note *note),
                                   void *context, tl_error *error);

/* These two replace the host's world with the recording's, so the host needs the recording's kinds and fields. A host
 * with no policy file takes the recorded policies. A failure may leave the world between two ticks.
 *
 * tl_recording_seek jumps to a tick; at 0 the world is empty. tl_recording_advance plays on by a number of ticks, which
 * need not be whole, and stops at the end. Both skip from a lost tick straight to the first tick after its gap. */
TL_API tl_status tl_recording_seek(tl_recording *recording, tl_host *host, uint64_t tick, tl_error *error);
TL_API tl_status tl_recording_advance(tl_recording *recording, tl_host *host, double ticks, tl_error *error);
TL_API double tl_recording_position(const tl_recording *recording); /* in ticks */

#endif
