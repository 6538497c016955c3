// A library that Chromium's launcher preloads. It has the kernel map the pages of a shared bitmap all at once.
//
// Chromium passes each screenshot from its GPU process to its browser process in fresh shared memory. Touching that
// memory a page at a time takes thousands of page faults, and a fault is costly in a guest. Neither Chromium nor
// gVisor has a setting that avoids them.

#define _GNU_SOURCE
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_browser_process;
// Chromium rewrites its first argument to the whole command line, also in a process that its zygote has forked.
static const char *title = "";

__attribute__((constructor)) static void read_arguments(int count, char **arguments) {
	title = arguments[0];
	is_browser_process = true;
	for (int i = 1; i < count; i++) {
		if (strncmp(arguments[i], "--type=", strlen("--type=")) == 0) {
			is_browser_process = false;
		}
	}
}

// Chromium's sandbox kills any other process that asks for MAP_POPULATE.
static bool may_populate(void) {
	return is_browser_process || strstr(title, "--type=gpu-process") != NULL;
}

// Large mappings whose size is a power of two are pipes and heaps. Those stay mostly empty, so filling them would
// waste memory.
static bool is_bitmap(size_t size) {
	const size_t smallest = 256 << 10, large = 1 << 20, largest = 128 << 20;
	bool is_power_of_two = (size & (size - 1)) == 0;
	return size >= smallest && size <= largest && !(size >= large && is_power_of_two);
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
	if ((flags & MAP_SHARED) && is_bitmap(size) && may_populate()) {
		flags |= MAP_POPULATE;
	}
	return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

void *mmap64(void *address, size_t size, int protection, int flags, int file, off64_t offset) {
	return mmap(address, size, protection, flags, file, offset);
}
