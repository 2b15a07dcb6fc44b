/* The host's events wait here for the playback to reach their tick, and for their entity to be drawn. */
#include "client/client.h"

enum { LETTERS_MAX = 1 << 17 };

static void deliver_oldest(tl_client *client) {
  const tl_letter *letter = tl_ring_at(&client->post.letters, tl_letter, client->post.letters.head++);
  client->post.waiting_bytes -= letter->fields->size;
  tl_client_push_message(client, letter->about, letter->fields);
}

bool tl_client_take_letter(tl_client *client, tl_reader *message) {
  tl_client_post *post = &client->post;
  tl_letter letter = {.tick = (int64_t)tl_take(message, 48)};
  letter.about = tl_take_number(message, 0);
  size_t start = tl_whole_bytes(message->bits);
  if (message->failed || start >= message->size || !tl_ring_reserve(&client->memory, &post->letters, tl_letter, 1) ||
      !tl_blob_create(&client->memory, message->bytes + start, message->size - start, &letter.fields))
    return false;
  *tl_ring_at(&post->letters, tl_letter, post->letters.tail++) = letter;
  post->waiting_bytes += letter.fields->size;
  while (post->letters.tail - post->letters.head > LETTERS_MAX || post->waiting_bytes > (size_t)16 * TL_EVENT_BYTES_MAX)
    deliver_oldest(client);
  return true;
}

void tl_client_deliver_letters(tl_client *client) {
  for (tl_ring *letters = &client->post.letters; letters->head != letters->tail; deliver_oldest(client)) {
    const tl_letter *letter = tl_ring_at(letters, tl_letter, letters->head);
    if ((double)letter->tick > client->drawn_tick) return;
    for (const tl_replica *stay = letter->about ? tl_replica_find(client, letter->about) : NULL; stay;
         stay = stay->earlier)
      if (!stay->is_announced && (stay->began <= letter->tick || !stay->earlier)) return;
  }
}
