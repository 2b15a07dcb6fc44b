/* Closes and level loads in real time, by the public API. It plays the scene that it is given by name, over the
 * transport with the number that follows. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <uv.h>

#include "game.h"

enum { NOTES = 20000 };

static tl_transport transport;
static tl_host *host;
static tl_client *client;
static atomic_bool is_over;
static atomic_long heard, leaves;

static void hear(void *context, tl_host *from, const tl_client_info *who, const tl_state *event) {
  (void)context, (void)from, (void)who;
  EXPECT(count_of(event) == heard++ && !leaves);
}

static void note_leave(void *context, tl_host *from, const tl_client_info *who) {
  (void)context, (void)from, (void)who;
  leaves++;
}

static void ignore_line(void *context, tl_log_level level, const char *line) { (void)context, (void)level, (void)line; }

static tl_connection connection(void) { return tl_client_statistics(client)->connection; }

static void join(uv_loop_t *loop) {
  host = create_host((tl_host_options){.loop = loop, .event = hear, .leave = note_leave, .leveled_log = ignore_line});
  uint8_t key[TL_KEY_BYTES] = {1}, token[TL_TOKEN_BYTES];
  tl_listen_options listening = {sizeof listening, "127.0.0.1:0", .key = key, .transport = transport};
  tl_token_options info = {.size = sizeof info, .key = key, .timeout = 1};
  MUST(tl_host_listen(host, &listening, &info.address, &error));
  MUST(tl_token_issue(&info, token, &error));
  MUST(tl_client_connect(&(tl_client_options){sizeof(tl_client_options), token, .transport = transport}, &client,
                         &error));
  UNTIL(connection() == TL_CONNECTED) {
    loop ? (void)uv_run(loop, UV_RUN_ONCE) : tl_host_run(host, 0.002);
    tl_client_frame(client);
  }
}

static void send_down(int64_t count) {
  MUST(tl_host_send(host, "note", &(tl_field_value){"count", tl_int(count)}, 1, NULL, &error));
}

/* Returns whether the client was told of its end. */
static bool take_events(void) {
  for (const tl_event *event; (event = tl_client_next_event(client));) {
    if (event->type == TL_EVENT_ERROR) return EXPECT(!strcmp(event->text, "HOST_CLOSED")), true;
    EXPECT(count_of(event->message) == heard++);
  }
  return false;
}

static void *watch(void *unused) {
  UNTIL(take_events()) tl_client_frame(client), rest();
  return unused;
}

static void close_host_on(uv_loop_t *loop) {
  pthread_t thread;
  join(loop);
  for (int i = 0; i < NOTES; i++) send_down(i);
  EXPECT(!pthread_create(&thread, NULL, watch, NULL));
  tl_host_destroy(host);
  pthread_join(thread, NULL);
  EXPECT(heard == NOTES && !leaves);
  tl_client_destroy(client);
}

static void closing_host(void) { close_host_on(NULL); }

static void closing_on_a_loop(void) {
  uv_loop_t loop;
  EXPECT(!uv_loop_init(&loop));
  close_host_on(&loop);
  uv_run(&loop, UV_RUN_NOWAIT);
  EXPECT(!uv_loop_close(&loop));
}

static void *serve(void *unused) {
  while (!is_over) tl_host_run(host, 0.005);
  return unused;
}

static void closing_client(void) {
  pthread_t thread;
  join(NULL);
  for (int i = 0; i < NOTES; i++)
    MUST(tl_client_send(client, "note", &(tl_field_value){"count", tl_int(i)}, 1, NULL, &error));
  EXPECT(!pthread_create(&thread, NULL, serve, NULL));
  tl_client_destroy(client);
  UNTIL(leaves) rest();
  is_over = true;
  pthread_join(thread, NULL);
  EXPECT(heard == NOTES);
  tl_host_destroy(host);
}

static void draining(void) {
  join(NULL);
  for (int i = 0; i < NOTES; i++) send_down(i);
  EXPECT(!tl_host_drain(host));
  UNTIL(tl_host_drain(host)) tl_host_run(host, 0.002), tl_client_frame(client);
  tl_host_destroy(host);
  watch(NULL);
  EXPECT(heard == NOTES && tl_client_drain(client));
  tl_client_destroy(client);
}

static atomic_long sent;

static void *serve_notes(void *unused) {
  for (; !is_over; tl_host_run(host, 0.005)) send_down(sent++);
  return unused;
}

/* This and `load` follow the recipe in docs/connections.md. */
static atomic_bool is_loading;

static void *keep_connected(void *kept) {
  for (; is_loading; usleep(20000)) tl_client_frame(kept);
  return NULL;
}

static void load(bool has_thread) {
  pthread_t server, keeper;
  join(NULL);
  EXPECT(!pthread_create(&server, NULL, serve_notes, NULL));
  is_loading = true;
  if (has_thread) EXPECT(!pthread_create(&keeper, NULL, keep_connected, client));
  usleep(1400000);
  is_loading = false;
  if (has_thread) pthread_join(keeper, NULL);
  tl_client_frame(client);
  EXPECT(connection() == (has_thread ? TL_CONNECTED : TL_DISCONNECTED));
  is_over = true;
  pthread_join(server, NULL);
  UNTIL(!has_thread || heard == sent) tl_host_run(host, 0.002), tl_client_frame(client), take_events();
  EXPECT(sent > 50 && leaves == !has_thread);
  tl_client_destroy(client);
  tl_host_destroy(host);
}

static void loading(void) { load(true); }
static void oversleeping(void) { load(false); }

int main(int count, char **words) {
  static const struct {
    const char *name;
    void (*play)(void);
  } scenes[] = {{"closing_host", closing_host},
                {"closing_on_a_loop", closing_on_a_loop},
                {"closing_client", closing_client},
                {"draining", draining},
                {"loading", loading},
                {"oversleeping", oversleeping}};
  EXPECT(count == 3);
  transport = (tl_transport)strtol(words[2], NULL, 10);
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
    if (!strcmp(words[1], scenes[i].name)) scenes[i].play(), puts("played");
}
