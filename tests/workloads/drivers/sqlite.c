// Runs a script on a new database file, and prints each row. Statements are separated by empty lines, and
// those that start with "-- fails" must fail.
#include "common.h"
#include <sqlite3.h>

static int print_row(void *unused, int count, char **values, char **names) {
  for (int i = 0; i < count; i++)
    printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
  return 0;
}

int main(int argc, char **argv) {
  read_input(argc, argv);
  remove("workload.db");
  sqlite3 *database;
  REQUIRE(sqlite3_open("workload.db", &database) == SQLITE_OK);
  for (char *part = (char *)input, *end; part; part = end ? end + 2 : NULL) {
    if ((end = strstr(part, "\n\n")))
      *end = 0;
    int failed = sqlite3_exec(database, part, print_row, NULL, NULL) != SQLITE_OK;
    if (failed)
      printf("error: %s\n", sqlite3_errmsg(database));
    REQUIRE(failed == (strncmp(part, "-- fails", 8) == 0));
  }
  REQUIRE(sqlite3_close(database) == SQLITE_OK);
}
