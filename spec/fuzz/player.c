/* A game's use of its client. */
#include "game.h"
#include "tidelock/authority.h"
#include "tidelock/messages.h"

void player_predict(tl_client *client) {
  tl_client_predict(client, game_step, NULL);
  MUST(tl_client_set_simulation(client, &game_simulation, &failure));
}

void player_act(tl_client *client, unsigned turn) {
  static const char long_text[200] = "in a keyframe there is no room for this";
  tl_id avatar = tl_client_statistics(client)->avatar;
  tl_value words[] = {tl_string("rope"), tl_number(2.5)}, refs[] = {tl_int(CHEST)};
  tl_client_input(client, "move", VALUES({"x", tl_number(turn % 3 / 2.0)}, {"y", tl_number(-0.5)}), NULL, NULL);
  tl_send_options loosely = {sizeof loosely, .unreliable = true};
  switch (turn % 12) {
    case 0: tl_client_own(client, CHEST, false, NULL, NULL); break;
    case 1: tl_client_input(client, "use", VALUES({"fire", tl_bool(true)}, {"word", words[0]}), NULL, NULL); break;
    case 2:
      tl_client_send(client, "chat", VALUES({"text", words[0]}, {"to", {TL_VALUE_LIST, 1, .as.items = refs}}), NULL,
                     NULL);
      break;
    case 3:
      tl_client_set(client, CHEST, VALUES({"gold", tl_int(turn)}, {"mood", tl_int(1)}, {"size", tl_vec2(1, 2)}), NULL,
                    NULL);
      break;
    case 4:
      tl_client_spawn(client, "bolt", VALUES({"position", tl_vec2(1, 1)}, {"target", refs[0]}), NULL, NULL);
      break;
    case 5:
      tl_client_set(
          client, avatar,
          VALUES({"position", tl_vec3(1, 2, 0)}, {"yaw", tl_number(90)}, {"name", words[0]},
                 {"aim", {TL_VALUE_VECTOR, 4, .as.vector = {0, 0.6, 0, 0.8}}}, {"pose", tl_string("attack")},
                 {"tags", {TL_VALUE_LIST, 1, .as.items = words}}, {"prices", {TL_VALUE_MAP, 1, .as.items = words}}),
          NULL, NULL);
      break;
    case 6: tl_client_send(client, "boom", VALUES({"at", tl_vec3(3, 2, 1)}), &loosely, NULL); break;
    case 7: tl_client_own(client, CHEST, true, NULL, NULL); break;
    case 8:
      tl_client_set(client, CHEST, VALUES({"note", {TL_VALUE_BYTES, sizeof long_text, .as.bytes = long_text}}), NULL,
                    NULL);
      break;
    case 9: tl_client_set(client, CHEST + 1, VALUES({"health", tl_int(0)}), NULL, NULL); break;
    case 10: tl_client_ask_for_snapshot(client); break;
    default: {
      size_t count;
      const tl_id *ids = tl_client_entities(client, false, &count);
      if (count) tl_client_despawn(client, ids[count - 1], NULL, NULL);
    }
  }
}

void player_look(tl_client *client) {
  for (int drawn = 0; drawn < 2; drawn++) {
    size_t count;
    const tl_id *ids = tl_client_entities(client, drawn, &count);
    for (size_t i = 0; i < count; i++) {
      const tl_state *state = (drawn ? tl_client_sample : tl_client_get)(client, ids[i]);
      CHECK(state && state->id == ids[i] && (!i || (int64_t)ids[i - 1] < (int64_t)ids[i]));
      touch_state(state);
    }
  }
  for (const tl_event *event; (event = tl_client_next_event(client));)
    touch_text(event->kind), touch_text(event->text), touch_state(event->message);
  touch_text(tl_client_statistics(client)->reason);
}
