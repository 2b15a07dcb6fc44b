/* Scenes of mailboxes and of the embedder's own transport, on one thread. Takes a scene's name. */
#include "game.h"

static tl_host *host;
static tl_mailbox *mailbox;
static int64_t notes, leavings;

static tl_status spawn(int64_t id) {
  return tl_mailbox_spawn(mailbox, "dot", &(tl_field_value){"id", tl_int(id)}, 1, &error);
}

static tl_status set_count(tl_id id, int64_t count) {
  return tl_mailbox_set(mailbox, id, &(tl_field_value){"count", tl_int(count)}, 1, &error);
}

static bool is_text(const tl_value *value, const char *text) {
  return value->count == strlen(text) && !memcmp(value->as.bytes, text, value->count);
}

static void copying(void) {
  char name[] = "label", text[] = "first";
  tl_value tag = tl_string(text);
  tl_field_value fields[] = {
      {name, tag}, {"tags", {.type = TL_VALUE_LIST, .count = 1, .as.items = &tag}}, {"id", tl_int(1)}};
  MUST(tl_mailbox_spawn(mailbox, "dot", fields, 3, &error));
  name[0] = text[0] = 'x', tag.count = 0;
  EXPECT(!tl_host_get(host, 1));
  MUST(tl_mailbox_deliver(mailbox, &error));
  EXPECT(is_text(tl_state_field(tl_host_get(host, 1), "label"), "first"));
  EXPECT(is_text(tl_state_field(tl_host_get(host, 1), "tags")->as.items, "first"));
}

static void turning(void) {
  EXPECT(!strcmp(tl_version(), TL_VERSION));
  tl_id id;
  MUST(tl_host_spawn(host, "dot", &(tl_field_value){"turn", tl_quat(0, 3, 0, 4)}, 1, &id, &error));
  const double *turn = tl_state_field(tl_host_get(host, id), "turn")->as.vector;
  EXPECT(turn[0] == 0 && turn[1] > 0.59 && turn[1] < 0.61 && turn[2] == 0 && turn[3] > 0.79 && turn[3] < 0.81);
}

static void messages_again(void *context) { MUST(tl_mailbox_call(mailbox, messages_again, context, &error)), notes++; }

static void refusing(void) {
  MUST(spawn(1)), MUST(set_count(2, 5)), MUST(set_count(1, 6));
  MUST(tl_mailbox_call(mailbox, messages_again, NULL, &error));
  REFUSES(TL_NOT_FOUND, "a posted set: ", tl_mailbox_deliver(mailbox, &error));
  EXPECT(count_of(tl_host_get(host, 1)) == 0);
  MUST(tl_mailbox_deliver(mailbox, &error));
  EXPECT(count_of(tl_host_get(host, 1)) == 6 && notes == 1);

  tl_value endless = {.type = TL_VALUE_LIST, .count = 1, .as.items = &endless};
  REFUSES(TL_INVALID, "nested", tl_mailbox_set(mailbox, 1, &(tl_field_value){"tags", endless}, 1, &error));
  REFUSES(TL_INVALID, "a host's mailbox takes no input", tl_mailbox_input(mailbox, "note", NULL, 0, &error));
  REFUSES(TL_INVALID, "fields is NULL", tl_mailbox_set(mailbox, 1, NULL, 1, &error));
  MUST(tl_mailbox_despawn(mailbox, 1, &error));
  MUST(tl_mailbox_deliver(mailbox, &error));
  EXPECT(!tl_host_get(host, 1) && notes == 2);
}

static void filling(void) {
  static const char large[4097];
  tl_value label = {.type = TL_VALUE_BYTES, .count = sizeof large, .as.bytes = large};
  REFUSES(TL_LIMIT, "4096 bytes", tl_mailbox_set(mailbox, 1, &(tl_field_value){"label", label}, 1, &error));
  MUST(spawn(1));
  for (int64_t count = 0, round = 1; round <= 3; round++) {
    while (set_count(1, count + 1) == TL_OK) count++;
    EXPECT(error.status == TL_FULL && count > 10 * round && count < 100 * round);
    MUST(tl_mailbox_deliver(mailbox, &error));
    EXPECT(count_of(tl_host_get(host, 1)) == count);
  }
}

static void publishing(void) {
  EXPECT(!tl_mailbox_read(mailbox) && !tl_snapshot_get(NULL, 1));
  MUST(spawn(9)), MUST(spawn(-4)), MUST(spawn(2)), MUST(spawn(5));
  MUST(tl_mailbox_despawn(mailbox, 5, &error));
  const tl_snapshot *held[4];
  for (int i = 0; i < 4; i++) {
    MUST(set_count(2, i)), MUST(tl_mailbox_deliver(mailbox, &error)), MUST(tl_mailbox_publish(mailbox, &error));
    held[i] = tl_mailbox_read(mailbox);
    tl_host_tick(host);
  }
  tl_mailbox_destroy(mailbox), mailbox = NULL;
  tl_host_destroy(host), host = NULL;
  for (int i = 0; i < 4; i++) {
    const tl_snapshot *snapshot = held[i];
    EXPECT(snapshot->number == (uint64_t)i + 1 && snapshot->time == i / 200.0 && snapshot->state_count == 3);
    EXPECT(snapshot->states[0]->id == (tl_id)-4 && !strcmp(snapshot->states[2]->kind, "dot"));
    EXPECT(count_of(tl_snapshot_get(snapshot, 2)) == i && !tl_snapshot_get(snapshot, 5));
    tl_snapshot_release(snapshot);
  }
}

static tl_client *client;
static tl_client_id player;
static unsigned packets;

/* Of every five packets, one is lost and one comes twice. */
static unsigned copies(void) { return (unsigned[]){1, 0, 1, 2, 1}[packets++ % 5]; }

static void send_down(void *context, const uint8_t *bytes, size_t size) {
  EXPECT(context == &client);
  for (unsigned i = copies(); i; i--) MUST(tl_client_receive(client, bytes, size, &error));
}

static void send_up(void *context, const uint8_t *bytes, size_t size) {
  EXPECT(context == &player);
  for (unsigned i = copies(); i && !leavings; i--) MUST(tl_host_receive(host, player, bytes, size, &error));
}

static void attach(void) {
  tl_client_options options = {.size = sizeof options, .send = send_up, .context = &player};
  MUST(tl_client_connect(&options, &client, &error));
  tl_attach_options attaching = {.size = sizeof attaching, .identity = "ada", .send = send_down, .context = &client};
  MUST(tl_host_attach(host, &attaching, &player, &error));
}

/* A host that ticked faster than its rate would look like jitter, which delays every resend. */
static void turn(void) { tl_host_run(host, 0.005), tl_client_frame(client); }

static void attaching(void) {
  static char large[5000];
  memset(large, 'x', sizeof large - 1);
  tl_id id;
  MUST(tl_host_spawn(host, "dot", &(tl_field_value){"label", tl_string(large)}, 1, &id, &error));
  attach();
  UNTIL(tl_client_get(client, id)) turn();
  EXPECT(tl_client_statistics(client)->id == player);
  EXPECT(is_text(tl_state_field(tl_client_get(client, id), "label"), large));
  for (int64_t count = 1; count <= 20; count++, turn())
    MUST(tl_client_send(client, "note", &(tl_field_value){"count", tl_int(count)}, 1, NULL, &error));
  UNTIL(notes == 20) turn();

  MUST(tl_host_detach(host, player, &error));
  unsigned before = packets;
  tl_host_tick(host);
  EXPECT(leavings == 1 && packets == before);
  REFUSES(TL_NOT_FOUND, "no client", tl_host_receive(host, player, (uint8_t[]){0}, 1, &error));
}

static void misattaching(void) {
  static const uint8_t junk[TL_PACKET_BYTES_MAX + 1] = {255, 255, 255, 255, 255, 255, 255, 255};
  attach();
  REFUSES(TL_LIMIT, "1201 bytes", tl_host_receive(host, player, junk, sizeof junk, &error));
  REFUSES(TL_LIMIT, "1201 bytes", tl_client_receive(client, junk, sizeof junk, &error));
  for (int i = 0; i < 1000; i++) MUST(tl_host_receive(host, player, junk, sizeof junk - 1, &error));
  MUST(tl_host_receive(host, player, NULL, 0, &error));
  MUST(tl_client_receive(client, NULL, 0, &error));
  UNTIL(tl_client_statistics(client)->connection == TL_CONNECTED) turn();
  EXPECT(tl_host_statistics(host)->malformed > 100 && tl_host_statistics(host)->limited > 700);

  tl_client *other = connect_to(host, TL_UDP, NULL);
  UNTIL(tl_client_statistics(other)->id) turn(), tl_client_frame(other);
  REFUSES(TL_INVALID, "not attached", tl_host_detach(host, tl_client_statistics(other)->id, &error));
  REFUSES(TL_INVALID, "only a client with send", tl_client_receive(other, junk, 1, &error));
  tl_client_destroy(other);
  tl_client_options both = {.size = sizeof both, .send = send_up, .token = junk};
  REFUSES(TL_INVALID, "takes no token", tl_client_connect(&both, &other, &error));
}

static void layering(void) {
  tl_host_options options = {.size = sizeof options};
  describe_game(&options);
  tl_field_options layer = {.size = sizeof layer, .type = TL_ANIMATION};
  MUST(tl_schema_add_field((tl_schema *)options.schema, "dot", "arms", &layer, &error));
  tl_host_destroy(host);
  host = create_host(options);
  forget_game(&options);
  tl_id id;
  MUST(tl_host_spawn(host, "dot", NULL, 0, &id, &error));
  attach();
  UNTIL(tl_client_sample(client, id)) turn();

  bool started = false;
  tl_play_options play = {.size = sizeof play, .layer = "arms"};
  REFUSES(TL_INVALID, "needs a state", tl_host_play_with(host, id, NULL, &play, NULL, &error));
  REFUSES(TL_INVALID, "no animation state", tl_host_play(host, id, NULL, NULL, &error));
  REFUSES(TL_INVALID, "set size", tl_host_play_with(host, id, "use", &(tl_play_options){0}, NULL, &error));
  MUST(tl_host_play_with(host, id, "swim", NULL, NULL, &error));
  MUST(tl_host_play_with(host, id, "death", &play, &started, &error));
  play.has_speed = true;
  MUST(tl_host_play_with(host, id, NULL, &play, NULL, &error));
  const tl_event *event;
  UNTIL((event = tl_client_next_event(client)) && event->text && !strcmp(event->text, "death")) turn();
  EXPECT(started && !strcmp(event->layer, "arms"));

  tl_state *copy;
  MUST(tl_state_copy(tl_client_sample(client, id), &copy, &error));
  tl_client_destroy(client), client = NULL;
  const tl_animation *pose = copy->animations, *arms = pose->next;
  EXPECT(pose == copy->animation && !strcmp(pose->field, "pose") && !strcmp(pose->state, "swim") && pose->speed == 1);
  EXPECT(!strcmp(arms->state, "death") && arms->speed == 0 && arms->time == 0 && !arms->next);
  EXPECT(tl_state_animation(copy, "arms") == arms && tl_state_animation(copy, NULL) == pose);
  EXPECT(!tl_state_animation(copy, "legs") && !tl_state_animation(NULL, "arms"));
  tl_state_destroy(copy);
}

static void hear(void *context, tl_host *owner, const tl_client_info *from, const tl_state *event) {
  (void)context, (void)owner;
  EXPECT(!strcmp(from->identity, "ada") && count_of(event) == ++notes);
}

static void leave(void *context, tl_host *owner, const tl_client_info *who) {
  (void)context, (void)owner, (void)who;
  leavings++;
}

int main(int count, char **arguments) {
  static const struct {
    const char *name;
    void (*play)(void);
  } scenes[] = {{"copying", copying},       {"refusing", refusing},   {"filling", filling},
                {"publishing", publishing}, {"attaching", attaching}, {"misattaching", misattaching},
                {"turning", turning},       {"layering", layering}};
  host = create_host((tl_host_options){.event = hear, .leave = leave});
  MUST(tl_host_mailbox(host, 4096, &mailbox, &error));
  for (size_t i = 0; count == 2 && i < sizeof scenes / sizeof *scenes; i++)
    if (!strcmp(scenes[i].name, arguments[1])) scenes[i].play(), puts("played");
  tl_mailbox_destroy(mailbox);
  tl_client_destroy(client);
  tl_host_destroy(host);
}
