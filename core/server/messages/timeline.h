/* The host's side of predicting more than an avatar. Each input is then meant for a tick, and waits for it.
 *
 * settings.c tells clients how to predict, missing_inputs.c keeps each avatar moving when its inputs stop, and
 * predicted_list.c says on each tick what to predict. */
#pragma once

#include "protocol/prediction.h"
#include "server/server.h"

/* One client's steady input, and the steps that were made up for it. */
typedef struct tl_steady_input {
  tl_id avatar;
  int64_t through; /* the avatar has had a step for this tick */
  int64_t final;   /* the steps after this tick were made up, and can be undone for late inputs */
  bool is_silent;  /* the inputs have stopped, so steps are made up without a wait */
  tl_last_input last, last_real;
  tl_words rows; /* the avatar's lanes and parent after each tick from `final` to `through`, in a ring */
} tl_steady_input;

/* ---- settings.c ---- */

/* Works out the settings, after a change of rules or of the game's simulation. */
void tl_server_update_prediction(tl_server *server);

/* Sends a client the settings if it lacks them. */
void tl_session_send_prediction(tl_server *server, tl_session *session);
void tl_session_take_corrections(const tl_server *server, tl_session *session, tl_reader *message);

/* ---- missing_inputs.c ---- */

void tl_steady_input_begin_tick(const tl_server *server, tl_session *session);

/* Brings the avatar to where it was just before an input's tick, which is 0 if the input has none. Returns false for a
 * steady input whose tick has had its step for good. Otherwise apply the input, and then call the second. */
bool tl_steady_input_prepare(tl_server *server, tl_session *session, const tl_unpacked *input, int64_t tick);
void tl_steady_input_finish(tl_session *session);
void tl_steady_input_end_tick(tl_server *server, tl_session *session);

/* ---- predicted_list.c ---- */

/* Whether a slot's newest keyframe is its exact state. If so, it gives how many ticks ago that was. */
bool tl_slot_exact_age(const tl_server *server, const tl_session *session, uint32_t slot, uint64_t *age);

/* Writes the list for this tick's first packet. `bytes` has room for TL_PREDICTED_LIST_ROOM. Returns its size. */
enum { TL_PREDICTED_LIST_ROOM = TL_PREDICTED_LIST_BYTES_MAX + TL_PREDICTED_ENTRY_BYTES_MAX + 16 };
size_t tl_predicted_list_write(const tl_server *server, tl_session *session, uint8_t *bytes);
