#include "cli/csv.h"

#include <csv.h>
#include <ctype.h>
#include <string.h>

#include "base/assertion.h"

#define CSV_READER "tidelock.csv_reader"

typedef struct csv_reader {
  struct csv_parser parser;
  lua_State *L;
  const char *at, *end; /* the text that is yet to be parsed */
  const char *stray;    /* with `stray_size`: text that libcsv refused, which ends the current cell */
  size_t stray_size;
  lua_Integer line, cell_count;
  bool owes_cell; /* the row has no cells yet, or ends in delimiting spaces */
  bool has_row;
} csv_reader;

static int is_space(unsigned char byte) { return byte == ' '; }

/* Appends a trimmed cell to the row on top of the stack. An empty cell that had no quotes comes as NULL. */
static void add_cell(void *bytes, size_t size, void *context) {
  csv_reader *self = context;
  self->owes_cell = !bytes && csv_get_delim(&self->parser) == ' ';
  if (self->owes_cell) return;
  lua_pushlstring(self->L, bytes ? bytes : "", size);
  if (self->stray_size) lua_pushlstring(self->L, self->stray, self->stray_size), lua_concat(self->L, 2);
  const char *cell = lua_tolstring(self->L, -1, &size), *first = cell, *end = cell + size;
  while (first < end && isspace((unsigned char)*first)) first++;
  while (first < end && isspace((unsigned char)end[-1])) end--;
  if (first != cell || end != cell + size)
    lua_pushlstring(self->L, first, (size_t)(end - first)), lua_remove(self->L, -2);
  lua_rawseti(self->L, -2, ++self->cell_count);
  self->stray_size = 0;
}

static void end_row(int terminator, void *context) { (void)terminator, ((csv_reader *)context)->has_row = true; }

/* Strict mode stops at a misplaced quote, as in `5" pitch` or `"Ace" Lee`, and the rest of that cell is taken as it
 * stands. In its lenient mode libcsv would let the second of these swallow the following rows. */
static void parse_line(csv_reader *self) {
  const char *feed = memchr(self->at, '\n', (size_t)(self->end - self->at)), *stop = feed ? feed + 1 : self->end;
  while ((self->at += csv_parse(&self->parser, self->at, (size_t)(stop - self->at), add_cell, end_row, self)) < stop) {
    if (csv_error(&self->parser) != CSV_EPARSE) luaL_error(self->L, "out of memory");
    TL_ASSERT(!self->stray_size);
    for (self->stray = self->at; self->stray[-1] == ' ';) self->stray--; /* libcsv drops spaces before a delimiter. */
    while (self->at < stop && *self->at != '\n' && *self->at != (char)csv_get_delim(&self->parser)) self->at++;
    self->stray_size = (size_t)(self->at - self->stray);
  }
  self->line++;
}

static int next_row(lua_State *L) {
  csv_reader *self = lua_touserdata(L, lua_upvalueindex(2));
  if (self->at == self->end) return 0;
  lua_pushinteger(L, self->line + 1);
  lua_createtable(L, (int)self->cell_count, 0);
  self->L = L, self->cell_count = 0, self->owes_cell = true, self->has_row = false;
  while (!self->has_row && self->at < self->end) parse_line(self);
  if (!self->has_row && csv_fini(&self->parser, add_cell, NULL, self)) return lua_pop(L, 1), 1;
  if (self->owes_cell) add_cell("", 0, self);
  return 2;
}

static int release(lua_State *L) { return csv_free(&((csv_reader *)lua_touserdata(L, 1))->parser), 0; }

int tl_lua_csv_rows(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size), delimiter = *luaL_checkstring(L, 2);
  lua_settop(L, 1);
  csv_reader *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (csv_reader){.at = text, .end = text + size};
  csv_init(&self->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
  csv_set_delim(&self->parser, (unsigned char)delimiter);
  csv_set_space_func(&self->parser, is_space);
  if (luaL_newmetatable(L, CSV_READER)) lua_pushcfunction(L, release), lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  return lua_pushcclosure(L, next_row, 2), 1;
}
