/* What `init`, `check`, `sim` and `tune` need from C. */
#include <errno.h>
#include <limits.h>
#include <sodium.h>
#include <sys/stat.h>

#include "base/utf8.h"
#include "cli/native.h"
#include "lua_support/embedded.h"
#include "policy/policy.h"

static int create_folder(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  return luaL_fileresult(L, !mkdir(path, 0777) || errno == EEXIST, path);
}

static int executable(lua_State *L) {
  char path[PATH_MAX];
  size_t size = sizeof path;
  int failure = uv_exepath(path, &size);
  if (failure) return luaL_error(L, "cannot tell where this program is: %s", uv_strerror(failure));
  return lua_pushlstring(L, path, size), 1;
}

static int embedded_files(lua_State *L) {
  const tl_script *const lists[] = {tl_starter_files, tl_inspector_files, tl_command_scripts};
  int list = luaL_checkoption(L, 1, NULL, (const char *[]){"starter", "inspector", "command", NULL});
  lua_newtable(L);
  for (const tl_script *file = lists[list]; file->name; file++)
    lua_pushlstring(L, (const char *)file->source, file->size), lua_setfield(L, -2, file->name);
  return 1;
}

static int sha256_base64(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size);
  unsigned char hash[crypto_hash_sha256_BYTES];
  char base64[2 * sizeof hash];
  crypto_hash_sha256(hash, (const unsigned char *)text, size);
  lua_pushstring(L, sodium_bin2base64(base64, sizeof base64, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL));
  return 1;
}

static int find_invalid_utf8(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size);
  size_t valid = tl_utf8_span((const uint8_t *)text, size);
  return valid == size ? lua_pushnil(L) : lua_pushinteger(L, (lua_Integer)valid + 1), 1;
}

static int check_policy(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  bool is_guess = lua_toboolean(L, 3);
  const tl_schema *schema = tl_lua_to_schema(L, 2, "schema");
  tl_memory memory = {0};
  tl_bytes findings = {0};
  tl_error error;
  if (tl_policy_check(path, schema, is_guess, &memory, &findings, &error) != TL_OK)
    return tl_release(findings.items), tl_lua_decline(L, &error);
  lua_newtable(L);
  for (size_t at = 0, count = 0; at < findings.count; lua_rawseti(L, -2, (lua_Integer)++count))
    at += strlen(lua_pushstring(L, (const char *)findings.items + at)) + 1;
  tl_release(findings.items);
  return 1;
}

static int policy_files(lua_State *L) {
  const tl_policy *policy = tl_host_policy(tl_lua_host_of(L));
  const char *path;
  lua_newtable(L);
  for (size_t i = 0; policy->sandbox && (path = tl_sandbox_file(policy->sandbox, i)); i++)
    lua_pushstring(L, path), lua_rawseti(L, -2, (lua_Integer)i + 1);
  return 1;
}

void tl_lua_add_workbench(lua_State *L) {
  static const luaL_Reg functions[] = {{"policy_files", policy_files},   {"create_folder", create_folder},
                                       {"executable", executable},       {"embedded_files", embedded_files},
                                       {"sha256_base64", sha256_base64}, {"find_invalid_utf8", find_invalid_utf8},
                                       {"check_policy", check_policy},   {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
