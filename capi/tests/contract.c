/* What only a C program can check: null arguments, sized structs, threads, fork and exit. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../examples/expect.h"

#define INVALID(call) EXPECT((call) == CUDAMEM_STATUS_INVALID_ARGUMENT)
#define LEGACY ((cudamem_stream)1)
#define PER_THREAD ((cudamem_stream)2)

static cudamem_allocator *pool;
static void *block;

static void null_arguments(void) {
  cudamem_allocator *none = pool;
  cudamem_statistics now = {.struct_size = sizeof now};
  void *pointer = &now;
  INVALID(cudamem_create(0, NULL, NULL));
  INVALID(cudamem_shared(0, NULL, NULL));
  INVALID(cudamem_destroy(NULL));
  INVALID(cudamem_allocate(pool, 1, NULL, NULL));
  INVALID(cudamem_allocate(NULL, 1, NULL, &pointer));
  EXPECT(!pointer);
  INVALID(cudamem_free(NULL, block));
  INVALID(cudamem_record_use(NULL, block, NULL));
  INVALID(cudamem_trim(NULL));
  INVALID(cudamem_allocate_sync(pool, 1, NULL));
  INVALID(cudamem_start_trace(pool, NULL));
  INVALID(cudamem_stop_trace(pool));
  INVALID(cudamem_grant_access(NULL, 0));
  INVALID(cudamem_suspend(NULL, 0));
  INVALID(cudamem_resume(NULL));
  INVALID(cudamem_get_statistics(NULL, &now));
  INVALID(cudamem_get_statistics(pool, NULL));
  EXPECT(cudamem_create(-1, NULL, &none) == CUDAMEM_STATUS_NO_DEVICE && !none);
  EXPECT(cudamem_shared(999, NULL, &none) == CUDAMEM_STATUS_NO_DEVICE);
}

static void sized_structs(void) {
  struct {
    cudamem_options known;
    uint64_t newer;
  } options = {{0}, 0};
  struct {
    cudamem_statistics known;
    uint64_t newer;
  } now = {{0}, 7};
  cudamem_allocator *made;
  INVALID(cudamem_create(0, &options.known, &made));
  options.known.struct_size = sizeof options;
  options.newer = 1;
  INVALID(cudamem_create(0, &options.known, &made));
  options.newer = 0;
  options.known.flags = 2;
  INVALID(cudamem_create(0, &options.known, &made));
  options.known.flags = CUDAMEM_LASTING_STREAMS;
  options.known.preallocate = 4 << 20;
  MUST(cudamem_create(0, &options.known, &made));

  INVALID(cudamem_get_statistics(made, &now.known));
  now.known.struct_size = sizeof now;
  MUST(cudamem_get_statistics(made, &now.known));
  EXPECT(now.known.struct_size == sizeof now.known && now.known.held == 4 << 20 && now.newer == 7);
  MUST(cudamem_destroy(made));
}

static void the_first_options_are_read_no_further_than_their_size(void) {
  cudamem_options options = {.struct_size = offsetof(cudamem_options, slack), .slack = -1};
  cudamem_allocator *made;
  MUST(cudamem_create(0, &options, &made));
  MUST(cudamem_destroy(made));
  options.struct_size = sizeof options;
  INVALID(cudamem_create(0, &options, &made));
}

static void slack_and_sleep(void) {
  cudamem_options options = {.struct_size = sizeof options, .flags = CUDAMEM_RDMA, .slack = 0.05};
  cudamem_statistics now = {.struct_size = sizeof now};
  cudamem_allocator *made;
  void *first, *second, *larger;
  MUST(cudamem_create(0, &options, &made));
  MUST(cudamem_grant_access(made, 0));
  EXPECT(cudamem_grant_access(made, 999) == CUDAMEM_STATUS_NO_DEVICE);
  MUST(cudamem_allocate(made, 16 << 20, NULL, &first));
  MUST(cudamem_allocate(made, 2 << 20, NULL, &second));
  MUST(cudamem_free(made, first));
  MUST(cudamem_allocate(made, 18 << 20, NULL, &larger));
  MUST(cudamem_get_statistics(made, &now));
  EXPECT(now.held == 20 << 20);

  MUST(cudamem_suspend(made, 1));
  MUST(cudamem_get_statistics(made, &now));
  EXPECT(now.held == 0);
  EXPECT(cudamem_allocate(made, 1, NULL, &first) == CUDAMEM_STATUS_SUSPENDED);
  MUST(cudamem_free(made, larger));
  MUST(cudamem_resume(made));
  MUST(cudamem_get_statistics(made, &now));
  EXPECT(now.held == 2 << 20);
  MUST(cudamem_free(made, second));
  MUST(cudamem_destroy(made));
}

static void the_hooks_use_the_shared_allocator(void) {
  cudamem_options options = {.struct_size = sizeof options, .size_limit = 8 << 20};
  cudamem_allocator *shared, *again;
  MUST(cudamem_shared(0, &options, &shared));
  MUST(cudamem_shared(0, &options, &again));
  EXPECT(again == shared);
  options.size_limit = 0;
  EXPECT(cudamem_shared(0, &options, &again) == CUDAMEM_STATUS_IN_USE);
  INVALID(cudamem_destroy(shared));

  void *pointer = cudamem_torch_allocate(100, 0, NULL);
  cudamem_torch_record_stream(pointer, LEGACY);
  cudamem_torch_record_stream(block, LEGACY);
  cudamem_torch_free(pointer, 100, 0, NULL);
  EXPECT(cudamem_cupy_allocate(NULL, 100, 0) == pointer);
  cudamem_cupy_free(NULL, pointer, 0);
  EXPECT(cudamem_free(shared, pointer) == CUDAMEM_STATUS_UNKNOWN_POINTER);

  cudamem_statistics now = {.struct_size = sizeof now};
  cudamem_torch_empty_cache();
  MUST(cudamem_get_statistics(shared, &now));
  EXPECT(now.peak_held > 0 && now.held == 0);
}

static void transfers(void) {
  enum { SIZE = (8 << 20) + 3 };
  char *sent = malloc(SIZE), *received = calloc(SIZE, 1);
  FILE *file = tmpfile();
  void *data;
  EXPECT(sent && received && file);
  for (int i = 0; i < SIZE; i++) sent[i] = (char)(i % 251);
  EXPECT(fwrite(sent, 1, SIZE, file) == SIZE && !fflush(file));
  MUST(cudamem_allocate_sync(pool, SIZE, &data));

  MUST(cudamem_upload(0, data, sent, SIZE, PER_THREAD));
  MUST(cudamem_download(0, received, data, SIZE, PER_THREAD));
  EXPECT(!memcmp(sent, received, SIZE));
  MUST(cudamem_upload_file(0, data, fileno(file), 5, SIZE - 5, NULL));
  INVALID(cudamem_upload_file(0, data, fileno(file), 1, SIZE, NULL));
  MUST(cudamem_download(0, received, data, SIZE - 5, NULL));
  EXPECT(!memcmp(sent + 5, received, SIZE - 5));

  MUST(cudamem_upload(0, NULL, NULL, 0, NULL));
  INVALID(cudamem_upload(0, data, NULL, 1, NULL));
  INVALID(cudamem_upload(0, NULL, sent, 1, NULL));
  INVALID(cudamem_upload(0, sent, data, SIZE, NULL));
  INVALID(cudamem_download(0, data, data, SIZE, NULL));
  INVALID(cudamem_download(0, received, data, (size_t)-1, NULL));
  INVALID(cudamem_upload_file(0, data, -1, 0, 1, NULL));
  EXPECT(cudamem_upload_file(0, data, 9999, 0, 1, NULL) == CUDAMEM_STATUS_IO);
  EXPECT(cudamem_upload(99, data, sent, 1, NULL) == CUDAMEM_STATUS_NO_DEVICE);
  MUST(cudamem_free(pool, data));
  fclose(file);
  free(sent);
  free(received);
}

static void *on_a_thread(void *unused) {
  EXPECT(strlen(cudamem_last_error()) == 0);
  for (int i = 0; i < 100; i++) {
    void *pointer;
    MUST(cudamem_allocate(pool, 1000, PER_THREAD, &pointer));
    MUST(cudamem_record_use(pool, pointer, LEGACY));
    MUST(cudamem_free(pool, pointer));
  }
  return unused;
}

static void threads(void) {
  pthread_t started[4];
  for (int i = 0; i < 4; i++) MUST(pthread_create(&started[i], NULL, on_a_thread, NULL));
  for (int i = 0; i < 4; i++) MUST(pthread_join(started[i], NULL));
}

static void a_forked_child_is_refused(void) {
  int status;
  pid_t child = fork();
  if (child == 0) {
    void *pointer;
    EXPECT(cudamem_allocate(pool, 1, NULL, &pointer) == CUDAMEM_STATUS_PROCESS_GONE);
    EXPECT(cudamem_free(pool, block) == CUDAMEM_STATUS_PROCESS_GONE);
    EXPECT(cudamem_upload(0, block, &status, 1, NULL) == CUDAMEM_STATUS_PROCESS_GONE);
    EXPECT(cudamem_destroy(pool) == CUDAMEM_STATUS_PROCESS_GONE);
    EXPECT(strstr(cudamem_last_error(), "fork"));
    _exit(0);
  }
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

/* It is registered before the library's own handler, so it runs after that, as a static's destructor may. */
static void free_at_exit(void) {
  if (cudamem_free(pool, block) != CUDAMEM_STATUS_PROCESS_GONE || !*cudamem_last_error()) _exit(1);
}

int main(void) {
  MUST(atexit(free_at_exit));
  MUST(cudamem_create(0, NULL, &pool));
  MUST(cudamem_allocate(pool, 1, NULL, &block));
  EXPECT(cudamem_destroy(pool) == CUDAMEM_STATUS_IN_USE);
  null_arguments();
  sized_structs();
  the_first_options_are_read_no_further_than_their_size();
  slack_and_sleep();
  the_hooks_use_the_shared_allocator();
  transfers();
  threads();
  a_forked_child_is_refused();
  return 0;
}
