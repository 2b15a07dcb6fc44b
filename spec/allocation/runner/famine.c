#include "famine.h"

#include <errno.h>
#include <execinfo.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <uv.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming): the linker's */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);
lua_State *__real_lua_newstate(lua_Alloc resize, void *context);

famine_state *famine;

static _Atomic(lua_Alloc) resize_in_sandbox;
static _Thread_local bool is_in_sandbox, refuses_sandbox;
static _Thread_local int protections;

static bool refuses(famine_pool pool) {
  if (!famine->is_armed || pool != famine->pool) return false;
  long request = ++famine->requests;
  if (!famine->first || request < famine->first || (request > famine->first && !famine->lasts)) return false;
  /* backtrace aborts in the machine code that LuaJIT makes. */
  if (!famine->refusals++ && !TL_LUAJIT) famine->frame_count = backtrace(famine->frames, FAMINE_FRAMES);
  errno = ENOMEM;
  return true;
}

/* Lua 5.4 collects its garbage and asks again before it gives up, so to fail once is to refuse both. */
static bool refuses_lua(famine_pool pool, const void *block, size_t size) {
  static _Thread_local struct {
    const void *block;
    size_t size;
  } refused;
  if (!size || pool != famine->pool) return false;
  bool is_repeat = !TL_LUAJIT && famine->is_armed && refused.block == block && refused.size == size;
  refused.size = 0;
  if (is_repeat) return true;
  if (!refuses(pool)) return false;
  refused.block = block, refused.size = size;
  return true;
}

static void *counted(void *block) {
  if (block) famine->live++;
  return block;
}

void *__wrap_malloc(size_t size) { return refuses(FAMINE_C) ? NULL : counted(__real_malloc(size)); }
void *__wrap_calloc(size_t count, size_t size) {
  return refuses(FAMINE_C) ? NULL : counted(__real_calloc(count, size));
}
void __wrap_free(void *block) {
  if (block) famine->live--;
  __real_free(block);
}

static void *resize_surely(void *block, size_t size) {
  if (!size) return __wrap_free(block), NULL;
  return block ? __real_realloc(block, size) : counted(__real_malloc(size));
}

void *__wrap_realloc(void *block, size_t size) {
  return (is_in_sandbox ? refuses_sandbox : refuses(FAMINE_C)) ? NULL : resize_surely(block, size);
}

char *__wrap_strdup(const char *text) {
  char *copy = __wrap_malloc(strlen(text) + 1);
  return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static void *resize_for_policy(void *context, void *block, size_t old_size, size_t size) {
  if (size && !protections) famine->unprotected++;
  refuses_sandbox = refuses_lua(FAMINE_POLICY, block, size);
  is_in_sandbox = true;
  block = resize_in_sandbox(context, block, old_size, size);
  is_in_sandbox = false;
  return block;
}

lua_State *__wrap_lua_newstate(lua_Alloc resize, void *context) {
  resize_in_sandbox = resize;
  protections++;
  lua_State *L = __real_lua_newstate(resize_for_policy, context);
  protections--;
  return L;
}

#define COUNT_PROTECTION(name, parameters, arguments)             \
  int __real_##name parameters;                                   \
  int __wrap_##name parameters {                                  \
    bool is_policy = lua_getallocf(L, NULL) == resize_for_policy; \
    protections += is_policy;                                     \
    int result = __real_##name arguments;                         \
    protections -= is_policy;                                     \
    return result;                                                \
  }

#ifdef lua_pcall
COUNT_PROTECTION(lua_pcallk,
                 (lua_State * L, int count, int results, int handler, lua_KContext context, lua_KFunction next),
                 (L, count, results, handler, context, next))
#else
COUNT_PROTECTION(lua_pcall, (lua_State * L, int count, int results, int handler), (L, count, results, handler))
COUNT_PROTECTION(lua_cpcall, (lua_State * L, lua_CFunction function, void *argument), (L, function, argument))
#endif

static void *resize_for_game(void *context, void *block, size_t old_size, size_t size) {
  (void)context, (void)old_size;
  return refuses_lua(FAMINE_LUA, block, size) ? NULL : resize_surely(block, size);
}

lua_State *famine_new_state(void) { return __real_lua_newstate(resize_for_game, NULL); }

bool famine_install(void) {
  famine = mmap(NULL, sizeof *famine, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  json_set_alloc_funcs(__wrap_malloc, __wrap_free);
  /* libuv's one realloc grows its table of descriptors, and it aborts if that fails. */
  return famine != MAP_FAILED && !uv_replace_allocator(__wrap_malloc, resize_surely, __wrap_calloc, __wrap_free);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */
