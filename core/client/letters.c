/* The host's events wait here for the playback to reach their tick, and for their entity to be drawn. Each is tied to
 * the stay of its entity that it is about, which is not despawned before it. Reliable and unreliable ones queue apart,
 * so that neither can hold up the other. */
#include "client/client.h"

/* An unreliable one waits no longer than this for its entity, since others are behind it. */
#define LOOSE_WAIT_SECONDS 0.5

enum { LETTERS_MAX = 1 << 17 };

static bool is_open(const tl_replica *stay) {
  return !stay->has_marker && (stay->ended == INT64_MAX || stay->awaits_marker);
}

/* The stream has all that is about one stay before anything about the next. */
static tl_replica *oldest_open_stay(const tl_client *client, tl_id id) {
  tl_replica *found = NULL;
  for (tl_replica *stay = tl_replica_find(client, id); stay; stay = stay->earlier)
    if (is_open(stay)) found = stay;
  return found;
}

/* The host dates an unreliable event a tick early if the next entity with its id is born on its own tick. */
static tl_replica *stay_at(const tl_client *client, tl_id id, int64_t tick) {
  tl_replica *found = NULL;
  for (tl_replica *stay = tl_replica_find(client, id); stay; stay = stay->earlier)
    if (tick < stay->ended || (tick == stay->ended && (!found || found->born > tick))) found = stay;
  return found && tick >= found->born ? found : NULL;
}

static tl_letter *oldest_in(const tl_ring *letters) {
  return letters->head != letters->tail ? tl_ring_at(letters, tl_letter, letters->head) : NULL;
}

static void remove_oldest(tl_client *client, tl_ring *letters, bool tells) {
  const tl_letter *letter = tl_ring_at(letters, tl_letter, letters->head++);
  client->post.waiting_bytes -= letter->fields->size;
  if (letter->stay) letter->stay->letters--;
  if (tells)
    tl_client_push_message(client, letter->about, letter->fields);
  else
    tl_blob_release(letter->fields);
}

static void keep_within_bounds(tl_client *client) {
  tl_client_post *post = &client->post;
  tl_ring *reliable = &post->letters, *loose = &post->loose_letters;
  while (reliable->tail - reliable->head + loose->tail - loose->head > LETTERS_MAX ||
         post->waiting_bytes > (size_t)16 * TL_EVENT_BYTES_MAX)
    remove_oldest(client, oldest_in(loose) ? loose : reliable, true);
}

bool tl_client_take_letter(tl_client *client, tl_reader *message, bool is_loose) {
  tl_client_post *post = &client->post;
  tl_ring *letters = is_loose ? &post->loose_letters : &post->letters;
  tl_letter letter = {.tick = (int64_t)tl_take(message, 8 * TL_EVENT_TICK_BYTES),
                      .arrived = client->newest_tick,
                      .serial = post->letters.tail + post->loose_letters.tail};
  letter.about = tl_take_number(message, 0);
  size_t start = tl_whole_bytes(message->bits);
  if (message->failed || start >= message->size) return false;
  if (letter.about)
    letter.stay = is_loose ? stay_at(client, letter.about, letter.tick) : oldest_open_stay(client, letter.about);
  /* An unreliable one has missed its entity. */
  if (is_loose && letter.about && !letter.stay) return true;
  if (!tl_ring_reserve(&client->memory, letters, tl_letter, 1) ||
      !tl_blob_create(&client->memory, message->bytes + start, message->size - start, &letter.fields))
    return false;
  *tl_ring_at(letters, tl_letter, letters->tail++) = letter;
  if (letter.stay) letter.stay->letters++;
  post->waiting_bytes += letter.fields->size;
  keep_within_bounds(client);
  return true;
}

bool tl_client_take_marker(tl_client *client, tl_reader *message) {
  tl_replica *found = NULL, *stay = tl_replica_find(client, tl_take_number(message, 10));
  for (uint64_t slot = tl_take_number(message, 6); stay; stay = stay->earlier)
    if (is_open(stay) && stay->slot == slot) found = stay;
  if (found && !message->failed) found->has_marker = true;
  return !message->failed;
}

/* The oldest that can be told by that tick, or NULL. Those about an entity that was never shown go untold. */
static const tl_letter *next_due(tl_client *client, tl_ring *letters, double through_tick) {
  for (const tl_letter *letter; (letter = oldest_in(letters)); remove_oldest(client, letters, false)) {
    if ((double)letter->tick > through_tick) return NULL;
    if (!letter->stay || letter->stay->is_announced || isinf(through_tick)) return letter;
    bool is_stale = letters == &client->post.loose_letters &&
                    client->drawn_tick > (double)letter->arrived + LOOSE_WAIT_SECONDS * client->tick_rate;
    if (!letter->stay->is_missed && !is_stale) return NULL;
  }
  return NULL;
}

void tl_client_deliver_letters(tl_client *client, double through_tick) {
  tl_client_post *post = &client->post;
  for (;;) {
    const tl_letter *reliable = next_due(client, &post->letters, through_tick);
    const tl_letter *loose = next_due(client, &post->loose_letters, through_tick);
    if (!reliable && !loose) return;
    bool is_loose_first = loose && (!reliable || loose->tick < reliable->tick ||
                                    (loose->tick == reliable->tick && loose->serial < reliable->serial));
    remove_oldest(client, is_loose_first ? &post->loose_letters : &post->letters, true);
  }
}

void tl_client_release_letters(tl_client *client) {
  tl_ring *rings[] = {&client->post.letters, &client->post.loose_letters};
  for (size_t i = 0; i < TL_COUNT(rings); i++) {
    for (; oldest_in(rings[i]); rings[i]->head++) tl_blob_release(oldest_in(rings[i])->fields);
    tl_release(rings[i]->items);
  }
}
