#include "formats/peer.h"

const char *tl_peer_fault_name(tl_peer_fault fault) {
  static const char *const names[TL_PEER_FAULTS] = {
      [TL_PEER_SOUND] = "SOUND",
      [TL_PEER_NO_MEMORY] = "NO_MEMORY",
      [TL_PEER_TOO_LARGE] = "TOO_LARGE",
      [TL_PEER_TOO_DEEP] = "TOO_DEEP",
      [TL_PEER_BAD_JSON] = "BAD_JSON",
      [TL_PEER_BAD_FIELD] = "BAD_FIELD",
      [TL_PEER_BAD_TEXT] = "BAD_TEXT",
      [TL_PEER_BAD_NUMBER] = "BAD_NUMBER",
      [TL_PEER_BAD_TIME] = "BAD_TIME",
      [TL_PEER_BAD_BASE64] = "BAD_BASE64",
      [TL_PEER_UNSIGNED] = "UNSIGNED",
      [TL_PEER_BAD_KEY_SIZE] = "BAD_KEY_SIZE",
      [TL_PEER_WRONG_KEY] = "WRONG_KEY",
      [TL_PEER_BAD_SIGNATURE] = "BAD_SIGNATURE",
      [TL_PEER_WRONG_TYPE] = "WRONG_TYPE",
      [TL_PEER_EMPTY_ID] = "EMPTY_ID",
      [TL_PEER_EMPTY_STATE] = "EMPTY_STATE",
      [TL_PEER_BAD_CHECKSUM] = "BAD_CHECKSUM",
  };
  return names[fault];
}
