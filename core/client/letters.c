/* The host's events wait here for the playback to reach their tick, and for their entity to be drawn. Each is tied to
 * the stay of its entity that it is about, which is not despawned before it. */
#include "client/client.h"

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

/* On the tick that one stay ends and the next begins, only events about the first are sent at once. */
static tl_replica *stay_at(const tl_client *client, tl_id id, int64_t tick, int64_t sent_tick) {
  tl_replica *found = NULL;
  for (tl_replica *stay = tl_replica_find(client, id); stay; stay = stay->earlier)
    if (tick < stay->ended || (tick == stay->ended && (!found || sent_tick == tick))) found = stay;
  return found && tick >= found->born ? found : NULL;
}

static void remove_oldest(tl_client *client, bool tells) {
  const tl_letter *letter = tl_ring_at(&client->post.letters, tl_letter, client->post.letters.head++);
  client->post.waiting_bytes -= letter->fields->size;
  if (letter->stay) letter->stay->letters--;
  if (tells)
    tl_client_push_message(client, letter->about, letter->fields);
  else
    tl_blob_release(letter->fields);
}

bool tl_client_take_letter(tl_client *client, tl_reader *message, const tl_head *loose_in) {
  tl_client_post *post = &client->post;
  tl_letter letter = {.tick = (int64_t)tl_take(message, 8 * TL_EVENT_TICK_BYTES), .is_loose = loose_in};
  letter.about = tl_take_number(message, 0);
  size_t start = tl_whole_bytes(message->bits);
  if (message->failed || start >= message->size) return false;
  if (letter.about)
    letter.stay =
        loose_in ? stay_at(client, letter.about, letter.tick, loose_in->tick) : oldest_open_stay(client, letter.about);
  /* An unreliable one has missed its entity. */
  if (loose_in && letter.about && !letter.stay) return true;
  if (!tl_ring_reserve(&client->memory, &post->letters, tl_letter, 1) ||
      !tl_blob_create(&client->memory, message->bytes + start, message->size - start, &letter.fields))
    return false;
  *tl_ring_at(&post->letters, tl_letter, post->letters.tail++) = letter;
  if (letter.stay) letter.stay->letters++;
  post->waiting_bytes += letter.fields->size;
  while (post->letters.tail - post->letters.head > LETTERS_MAX || post->waiting_bytes > (size_t)16 * TL_EVENT_BYTES_MAX)
    remove_oldest(client, true);
  return true;
}

bool tl_client_take_marker(tl_client *client, tl_reader *message) {
  tl_replica *stay = oldest_open_stay(client, tl_take_number(message, 10));
  if (stay && !message->failed) stay->has_marker = true;
  return !message->failed;
}

void tl_client_deliver_letters(tl_client *client, double through_tick) {
  for (tl_ring *letters = &client->post.letters; letters->head != letters->tail;) {
    const tl_letter *letter = tl_ring_at(letters, tl_letter, letters->head);
    const tl_replica *stay = letter->stay;
    if ((double)letter->tick > through_tick) return;
    bool is_early = stay && !stay->is_announced;
    /* An unreliable one must not hold up those that an earlier stay waits for. */
    bool is_dropped =
        is_early && letter->is_loose && (stay->is_missed || (stay->earlier && !tl_replica_is_closed(stay->earlier)));
    if (is_early && !is_dropped && !stay->is_missed) return;
    remove_oldest(client, !is_dropped);
  }
}
