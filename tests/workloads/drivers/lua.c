// Runs a Lua script.
#include "common.h"
#include <lauxlib.h>
#include <lualib.h>

int main(int argc, char **argv) {
  size_t size = read_input(argc, argv);
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  if (luaL_loadbuffer(lua, (char *)input, size, "=workload") || lua_pcall(lua, 0, 0, 0)) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    return 1;
  }
  lua_close(lua);
}
