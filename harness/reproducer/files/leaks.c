// Measures what the rank holds once in each round, and reports at its exit what has kept growing.

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include "report.h"
//#if device
#include "device_memory.h"
//#if rocm
#include "hsa_memory.h"
//#end
//#end

//#if heap
static long heap(void) {
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 usage = mallinfo2();
#else
    struct mallinfo usage = mallinfo();
#endif
    return (long)usage.uordblks + usage.hblkhd;
}

//#end
//#if rss
static long rss(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (file && fscanf(file, "%*d %ld", &pages) != 1) pages = 0;
    if (file) fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

//#end
//#if mapped maps
static long sum_over_mappings(int counts_bytes) {
    unsigned long start, end, sum = 0;
    char permission;
    FILE *file = fopen("/proc/self/maps", "r");
    while (file && fscanf(file, "%lx-%lx %c%*[^\n]", &start, &end, &permission) == 3) {
        sum += !counts_bytes ? 1 : permission == 'r' ? end - start : 0;
    }
    if (file) fclose(file);
    return sum;
}

//#end
//#if mapped
static long mapped(void) { return sum_over_mappings(1); }

//#end
//#if maps
static long maps(void) { return sum_over_mappings(0); }

//#end
//#if fds threads
static long count_entries(const char *path) {
    long count = 0;
    DIR *folder = opendir(path);
    while (folder && readdir(folder)) count++;
    if (folder) closedir(folder);
    return count;
}

//#end
//#if fds
static long fds(void) { return count_entries("/proc/self/fd"); }

//#end
//#if threads
static long threads(void) { return count_entries("/proc/self/task"); }

//#end
//#if device
static long device(void) {
    size_t free_bytes, total;
    if (get_device_memory(&free_bytes, &total)) return total - free_bytes - bytes_held_by_faults;
//#if rocm
    // Only changes count, so the total is not needed.
    struct hsa_gpus gpus = hsa_gpus();
    if (gpus.count > 0 && gpus.is_measured) return -(long)(gpus.free_bytes + bytes_held_by_faults);
//#end
    report("cannot run: the device's memory cannot be measured");
    return 0;
}

//#end
static const struct {
    const char *name;
    long (*measure)(void);
    // Growth of up to this much in a round is taken for noise.
    long tolerance;
} resources[] = {
@resources@
};

enum { RESOURCES = sizeof resources / sizeof *resources, MOST_SAMPLES = 1024, FEWEST_SAMPLES = 6 };

// It is initialized, so that filling it makes few further pages resident.
static long samples[MOST_SAMPLES][RESOURCES] = {{1}};
static long rounds, sample_count, rounds_per_sample = 1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void sample_resources(void) {
    pthread_mutex_lock(&lock);
    if (rounds++ % rounds_per_sample == 0) {
        for (int resource = 0; resource < RESOURCES; resource++) {
            samples[sample_count][resource] = resources[resource].measure();
        }
        sample_count++;
    }
    if (sample_count == MOST_SAMPLES) {
        sample_count /= 2, rounds_per_sample *= 2;
        for (int sample = 0; sample < sample_count; sample++) {
            for (int resource = 0; resource < RESOURCES; resource++) samples[sample][resource] = samples[2 * sample][resource];
        }
    }
    pthread_mutex_unlock(&lock);
}

//#if by_clock
static void *sample_by_clock(void *unused) {
    for (;; usleep(@microseconds@)) sample_resources();
    return unused;
}

__attribute__((constructor)) static void start_clock(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, sample_by_clock, NULL);
}

//#end
// The least of the samples just before `last`, so that a passing peak does not count.
static long level_at(long last, int resource) {
    long least = samples[last][resource];
    for (long sample = last - sample_count / 16; sample < last; sample++) {
        if (samples[sample][resource] < least) least = samples[sample][resource];
    }
    return least;
}

// The first quarter of the rounds is warm-up. A leak grows in each of the other three, and a cache levels off.
__attribute__((destructor)) static void report_leaks(void) {
//#if by_clock
    sample_count -= sample_count / 10;  // The program is ending by then.
//#end
    if (sample_count < FEWEST_SAMPLES) return;
    long quarter = sample_count / 4, last = sample_count - 1, first = last - 3 * quarter;
    for (int resource = 0; resource < RESOURCES; resource++) {
        int grows = 1;
        for (long sample = first; sample < last; sample += quarter) {
            long rise = level_at(sample + quarter, resource) - level_at(sample, resource);
            grows &= rise > resources[resource].tolerance * quarter * rounds_per_sample;
        }
        double per_round = (level_at(last, resource) - level_at(first, resource)) / (3.0 * quarter * rounds_per_sample);
        report("%s: %s changed by %+.1f a round, in %ld rounds", grows ? "leak" : "level", resources[resource].name,
               per_round, rounds);
    }
}
