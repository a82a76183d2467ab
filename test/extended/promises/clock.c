// Preloaded into Redis, it sets the wall clock ahead by the size of the file in CLOCK_FILE, less a day, in seconds.
// libfaketime can't do that: it hangs Redis's allocator at start.
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>

int gettimeofday(struct timeval *time, void *zone) {
  struct timespec now;
  struct stat file;
  if (clock_gettime(CLOCK_REALTIME, &now) || stat(getenv("CLOCK_FILE"), &file)) abort();
  time->tv_sec = now.tv_sec + file.st_size - 86400;
  time->tv_usec = now.tv_nsec / 1000;
  return 0;
}
